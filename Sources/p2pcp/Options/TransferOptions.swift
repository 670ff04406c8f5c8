import P2PStorage
import P2PSystem
import PeerTransfer

extension SendOptions {
  /// All but the lists, which take reading.
  init(_ arguments: Arguments) throws(Failure) {
    self.init()
    var needs = [(Option.null, Option.filesFrom), (.maxDelete, .delete)]
    if !arguments.has(.snapshot) { needs.append((.allowEmpty, .delete)) }
    if !arguments.archives { needs.append((.numericIDs, .archive)) }
    for (option, needed) in needs where arguments.has(option) && !arguments.has(needed) {
      throw .usage("\(option.spellings[0]) applies only to \(needed.flag)")
    }
    guard !arguments.has(.delete) || !arguments.has(.removeSource) else {
      throw .usage("--delete and --remove-source cannot be used together: a second run would delete what was moved")
    }
    (folder, snapshots, verifies) = (
      arguments[.into].map(RawPath.init(path:)), try arguments.snapshots(), arguments.verifies
    )
    if verifies, snapshots.take() != nil {
      folder = RawPath(path: (arguments[.into] ?? "").appending(Name.latestSnapshot.path))
    }
    (followsLinks, comparesContents, isDryRun) = (
      arguments.has(.followLinks), arguments.has(.checksum) || arguments.has(.checksums), arguments.has(.dryRun)
    )
    (staysOnVolume, honoursGitignore) = (arguments.has(.oneFileSystem), arguments.has(.gitignore))
    (archives, usesNumericIDs, deletes) = (arguments.archives, arguments.has(.numericIDs), arguments.has(.delete))
    leftAlone = arguments.leftAlone
    (keepsNewer, removesSources) = (arguments.has(.update), arguments.has(.removeSource))
    (allowsEmpty, setsModes) = (arguments.has(.allowEmpty), arguments.has(.perms))
    minimumAge = try arguments.value(.minAge, expecting: "a number of seconds", Quantity.duration)
    maximumDeletions = try arguments.value(.maxDelete, expecting: "a number from 0 up") {
      Int($0).flatMap { $0 >= 0 ? $0 : nil }
    }
  }
}

extension ReceiveOptions {
  init(_ arguments: Arguments) throws(Failure) {
    self.init()
    if let policy = try arguments.conflictPolicy(.conflict) { onConflict = policy }
    if !arguments.has(.mkpath) { foldersToMake = 1 }
    flushes = !arguments.has(.noSync)
    sizeLimit = try arguments.value(.maxSize, expecting: "a size, such as 500M or 1.5G", Quantity.size)
    backupFolder = arguments.path(.backupDir).map(RawPath.init(path:))
    modes = try arguments.value(.chmod, expecting: "two octal modes, for files and folders, such as 664,2775") { text in
      let modes = text.split(separator: ",", omittingEmptySubsequences: false).map {
        UInt16($0.trimmed, radix: 8) ?? .max
      }
      return modes.count == 2 && modes.allSatisfy { $0 <= 0o7777 } ? (modes[0], modes[1]) : nil
    }
    let rights = try arguments.rights()
    (allowsDeleting, allowsOwners) = (rights.contains(.delete), rights.contains(.owners))
    forwards = rights.contains(.forward)
    guard !allowsOwners || Accounts.user == 0 else { throw .usage("--allow owners needs root") }
    try arguments.refuseWithStdout([.perSender, .backupDir, .chmod, .onReceive])
  }
}

extension Arguments {
  func refuseWithStdout(_ options: [Option]) throws(Failure) {
    guard has(.stdout), let option = options.first(where: has) else { return }
    throw .usage("\(option.flag) needs a folder, and not --stdout")
  }

  /// The paths of `--files-from`. It blocks.
  func listedPaths() throws -> some Sequence<BytePath> {
    try all(.filesFrom).map {
      try ListFile(reading: $0.expandingHome, allowsNUL: has(.null)).paths(separatedByNUL: has(.null))
    }.joined()
  }
}
