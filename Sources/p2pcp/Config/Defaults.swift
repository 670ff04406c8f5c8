import P2PSecurity
import P2PSystem

/// How the config file's options join those of the command line.
extension Arguments {
  private static let patternOptions: [Option] = [.exclude, .excludeFrom, .include]

  /// The command line wins over the sections of these peers, and those win over the command's.
  ///
  /// Patterns add up, since to drop the file's would send what it keeps back.
  func configured(for peers: [BytePath] = []) -> Arguments {
    guard !settings.isEmpty || given.count != typed.count else { return self }
    var merged = self
    merged.given = typed
    let names = peers.flatMap(\.sectionNames)
    let ofPeers = settings.filter {
      if case .peer(let name) = $0.section { names.contains { PeerName.same($0, name) } } else { false }
    }
    for layer in [ofPeers, settings.filter { $0.section == .command(section) }] {
      let defaults = layer.compactMap { setting in
        options.first { $0.name == setting.name }.map { (option: $0, value: setting.value) }
      }.filter { Self.patternOptions.contains($0.option) || !merged.has($0.option) }
      // Of other options the last one counts, but an --include holds against all that follows it.
      let firstCounts = (merged.given + defaults).contains { $0.option == .include }
      let late = defaults.filter { firstCounts && Self.patternOptions.contains($0.option) }
      merged.given = defaults.filter { !firstCounts || !Self.patternOptions.contains($0.option) } + merged.given + late
    }
    let moot = merged.mootOptions(for: peers)
    merged.given.removeAll { moot.contains($0.option) && !isTyped($0.option) }
    return merged
  }

  /// The defaults that this line has no use for, or answers in another way.
  private func mootOptions(for peers: [BytePath]) -> [Option] {
    let (isGet, remote) = (section == "get", operands.filter { $0.isRemotePath && !$0.exists })
    let endsAtServer = operands.last.map(remote.contains) == true
    let namesFolder = section == "recv" ? !operands.isEmpty : isSCP || !remote.isEmpty && !endsAtServer
    let goesToFolder = peers.isEmpty ? isSCP : peers.allSatisfy { $0.isRemotePath || $0.isLocalPath }
    let rules: [(applies: Bool, moot: [Option])] = [
      (isSCP || endsAtServer || isTyped(.to) || isTyped(.peersFrom), [.to, .peersFrom]),
      (isSCP || !remote.isEmpty, [.source]),
      (namesFolder, [.dir]),
      (!goesToFolder, [.remoteConflict] + (section == "send" ? [.backupDir] : [])),
      (Machine.environment("P2PCP_KEY_FILE") != nil, [.senderKey, .receiverKey]),
      (!has(.delete), [.maxDelete]),
      (!archives, [.numericIDs]),
      (!has(.web) || has(.stdout) || isTyped(.snapshot), [.web, .webPort, .webCertificate, .webKey]),
      (isTyped(.noDirect), [.interface, .remotePort]),
      (isTyped(.snapshot), [.minAge, .noSync, .conflict, .remoteConflict, .backupDir]),
      (has(.stdout), [.dir, .perSender, .backupDir, .chmod, .onReceive, .snapshot, .into, .minAge, .perHost]),
      (has(.stdout) && isGet, Self.patternOptions),
      // Between two servers, nothing lands on this machine.
      (isGet && isSCP && endsAtServer, [.interface, .perHost, .onReceive, .backupDir, .chmod, .maxSize, .noSync]),
    ]
    return rules.filter(\.applies).flatMap(\.moot)
  }

  /// Adds the file and the line to a failure that is about one of the config file's options.
  func locating(_ failure: Failure) -> Failure {
    let candidates = settings.reversed().filter { setting in
      let isOthers = if case .command(let name) = setting.section { name != section } else { false }
      return !isOthers && options.contains { $0.name == setting.name && !isTyped($0) }
    }
    let words = failure.message.split { !$0.isLetter && $0 != "-" }
    let named = candidates.filter { words.contains("--" + $0.name) }
    func isQuoted(_ setting: Setting) -> Bool {
      let value = setting.value.expandingHome
      return failure.message.contains(value.isAbsolute ? "\(value)" : "\"\(value)\"") && !value.isEmpty
    }
    guard let culprit = named.first(where: isQuoted) ?? named.first ?? candidates.first(where: isQuoted) else {
      return failure
    }
    return failure.located(at: culprit.place)
  }
}

extension Failure {
  func located(at place: String) -> Failure {
    Failure(exitCode: exitCode, code: code, message: "\(place): \(message)", hint: hint)
  }
}

extension BytePath {
  /// What the section of this peer may be called: as it is typed, or without its user, port and path.
  fileprivate var sectionNames: [String] {
    if isRemotePath { return (try? SSHTarget(self)).map { [$0.name, $0.host] } ?? [] }
    let typed = String(decoding: bytes, as: UTF8.self).trimmed
    return isLocalPath ? [] : [typed, HostPort(parsing: typed).host]
  }
}
