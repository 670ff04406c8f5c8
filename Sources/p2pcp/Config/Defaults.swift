import P2PSecurity
import P2PSystem
import PeerTransfer

/// How the config file's options join those of the command line.
extension Arguments {
  /// In a peer's section, these are about its disk and not about this one.
  private static let forSending = [Option.into, .snapshot, .backupDir, .mkpath].map(\.name)

  /// The command line wins over the sections of these peers, and those win over the command's.
  ///
  /// Patterns add up, since to drop the file's would send what it keeps back.
  func configured(for peers: [BytePath] = []) -> Arguments {
    var merged = self
    (merged.defaults, merged.peerNames) = ([], peers.flatMap(sectionNames))
    let ofPeers = settings.filter { setting in
      merged.peerNames.contains(where: setting.isAbout)
        && (section == "send" || !Self.forSending.contains(setting.name))
    }
    for layer in [ofPeers, settings.filter { $0.section == .command(section) }] {
      let known = layer.compactMap { setting in
        options.first { $0.name == setting.name }.map { (option: $0, value: setting.value) }
      }
      merged.defaults.append(known.filter { Option.patterns.contains($0.option) || !merged.has($0.option) })
    }
    let moot = settings.isEmpty ? [] : merged.mootOptions(for: peers)
    merged.defaults = merged.defaults.map { $0.filter { !moot.contains($0.option) } }
    return merged
  }

  /// The defaults that this line has no use for, or answers in another way.
  private func mootOptions(for peers: [BytePath]) -> [Option] {
    let goesToFolder = peers.isEmpty ? isSCP : peers.allSatisfy { $0.isRemotePath || $0.isLocalPath }
    let (isGet, remote) = (section == "get", operands.filter { $0.isRemotePath && !$0.exists })
    let endsAtServer = operands.last.map(remote.contains) == true
    let namesFolder = section == "recv" ? !operands.isEmpty : isSCP || !remote.isEmpty && !endsAtServer
    let rules: [(applies: Bool, moot: [Option])] = [
      (isSCP || endsAtServer || isTyped(.to) || isTyped(.peersFrom), [.to, .peersFrom]),
      (isSCP || !remote.isEmpty, [.source]),
      (namesFolder, [.dir]),
      (isSCP, [.into]),
      // A receiver that runs by itself decides about its own files.
      (section == "send" && !goesToFolder, [.remoteConflict, .backupDir]),
      (Machine.environment("P2PCP_KEY_FILE") != nil, [.senderKey, .receiverKey]),
      (!has(.delete), [.maxDelete]),
      (!has(.relay), [.relayToken]),
      (!archives, [.numericIDs]),
      (!has(.web) || has(.stdout) || isTyped(.snapshot), [.web, .webPort, .webCertificate, .webKey]),
      (isTyped(.noDirect), [.interface, .remotePort]),
      (isTyped(.snapshot), [.noSync, .conflict, .remoteConflict, .backupDir]),
      (has(.stdout), [.dir, .perSender, .backupDir, .chmod, .onReceive, .snapshot, .into, .perHost]),
      (has(.stdout) && isGet, Option.patterns),
      // Between two servers, nothing lands on this machine.
      (isGet && isSCP && endsAtServer, [.interface, .perHost, .onReceive, .backupDir, .chmod, .maxSize, .noSync]),
    ]
    return rules.filter(\.applies).flatMap(\.moot)
  }

  /// What the section of a peer may be called: as it is typed, without its user, port and path, or as it is paired.
  private func sectionNames(of peer: BytePath) -> [String] {
    if peer.isRemotePath { return (try? SSHTarget(peer)).map { [$0.name, $0.host] } ?? [] }
    guard !peer.isLocalPath else { return [] }
    let typed = String(decoding: peer.bytes, as: UTF8.self).trimmed
    if let url = RelayURL(typed) {
      return [typed] + pairedPeers.filter { $0.relayURL.flatMap(RelayURL.init)?.room == url.room }.map(\.name)
    }
    let parts = HostPort(parsing: typed)
    let address = HostPort(parts.host, port: parts.port.flatMap { UInt16($0) } ?? PeerListener().port).description
    let bare = parts.host.lowercased().hasSuffix(".local") ? parts.host.dropLast(".local".count) : parts.host[...]
    // A second listener of one machine is listed as `beta #2`.
    return [typed, parts.host, bare.prefix { $0 != "#" }.trimmed]
      + pairedPeers.filter { $0.lastAddress == address }.map(\.name)
  }

  /// Adds the file and the line to a failure that is about one of the config file's options.
  func locating(_ failure: Failure) -> Failure {
    let candidates = settings.reversed().filter { setting in
      (setting.peer != nil || setting.section == .command(section))
        && options.contains { $0.name == setting.name && !isTyped($0) }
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

extension Option {
  /// As defaults, these make a line copy less than it says.
  static let omitting: [Option] = [.exclude, .excludeFrom, .gitignore, .oneFileSystem, .update]
}

extension Console {
  func tellOfOmissions(_ arguments: Arguments) {
    let found = arguments.defaults.joined().filter { Option.omitting.contains($0.option) }.map {
      "\($0.name) \($1)".trimmed
    }
    guard !found.isEmpty else { return }
    say("From the config file: \(found.prefix(5).joined(separator: ", "))\(found.count > 5 ? " and more" : "").")
  }
}

extension Failure {
  func located(at place: String) -> Failure {
    Failure(exitCode: exitCode, code: code, message: "\(place): \(message)", hint: hint)
  }
}
