import P2PStorage
import P2PSystem
import P2PWire

@testable import P2PTransfers

/// The disks of both machines, and all that happens to them apart from the transfer.
final class World {
  struct Version {
    let kind: FileStatus.Kind
    let bytes: [UInt8]
  }

  /// The one folder that is sent.
  static let top = "tree"

  let source = SimulatedDisk()
  private(set) lazy var destination = SimulatedDisk(clock: source.clock)
  var rules = Destination.Rules()
  var sync = SyncOptions()
  /// What a mirror is told to leave alone.
  static let excluded = "excluded"
  /// What only the receiver has, in the folder that is sent.
  private(set) var surplus: [String] = []
  /// All that each name has held, at the receiver at first and then at the sender.
  private(set) var history: [String: [Version]] = [:]
  /// What the receiver had before the first run.
  private(set) var originals: [String: Version] = [:]
  private(set) var hasLostSource = false
  private var files: [String] = []
  private let dice: Dice

  private static let edges = [0, 1, 4096, 64 << 10, 128 << 10, 256 << 10, Int(Limits.largeFile)]

  init(_ dice: Dice) {
    self.dice = dice
    (rules.onConflict, rules.setsModes) = (dice.chance(0.8) ? .backup : .overwrite, true)
    if dice.chance(0.2) {
      destination.traits = VolumeTraits(
        isNative: false, hasReliableVolumeFlush: false, mayFoldNames: true)
      (destination.hasHardLinks, destination.punchesHoles) = (dice.chance(0.5), dice.chance(0.5))
    }
    sync.archives = dice.chance(0.4)
    if dice.chance(0.35) { sync.deletes = true } else { sync.removesSources = dice.chance(0.4) }
    rules.opensFolders = sync.deletes || sync.archives
    plant()
    if sync.deletes || dice.chance(0.5) { plantOlderVersions() }
    for (path, inode) in source.tree where inode.kind != .folder { remember(inode, at: path) }
    destination.flush()
  }

  /// Files of these sizes, for an empty receiver.
  init(_ dice: Dice, sizes: [Int]) {
    self.dice = dice
    source.add(.folder, at: Self.top, mode: 0o755)
    for (index, size) in sizes.enumerated() {
      let path = "\(Self.top)/\(index)"
      remember(source.add(.file, at: path, bytes: dice.bytes(size)), at: path)
    }
  }

  /// For snapshots: a tree, and an empty receiver.
  init(_ dice: Dice, keeping keepRules: KeepRules?) {
    self.dice = dice
    (sync.archives, sync.aim, rules.opensFolders) = (dice.chance(0.5), .snapshot(keeping: keepRules), true)
    plant()
    addFile(at: Self.top + "/first", size: 600)
    for (path, inode) in source.tree where inode.kind != .folder { remember(inode, at: path) }
  }

  /// A verification is of the latest snapshot.
  func openDestination(for program: Program, _ terms: inout ReceiveTerms) throws -> Destination {
    var (root, rules) = (destination.open(for: program), rules)
    switch sync.aim {
    case .copy: return try Destination(root: root, rules: rules)
    case .verification:
      (rules.isDryRun, rules.setsModes) = (true, true)
      root = try root.open(root.readLink("latest"), .folder(following: false))
      return try Destination(root: root, rules: rules)
    case .snapshot(let keepRules):
      var own = NewSnapshot.Terms()
      (own.keepRules, own.allowsEmpty, own.sourceKeys) = (keepRules, true, [Checksum(high: 0, low: 0)])
      let snapshot = NewSnapshot(own, clock: destination.now)
      (terms.snapshot, terms.tops) = (snapshot, [])
      return try snapshot.begin(in: Destination(root: root, rules: rules))
    }
  }

  private func plant() {
    var folders = [Self.top]
    source.add(.folder, at: Self.top, mode: 0o755)
    // Now and then enough entries for a flush of the whole volume, or to use up the sender's credit.
    let count = dice.chance(0.005) ? 1200 : dice.chance(0.08) ? 40 : dice.number(0...7)
    for index in 0..<count {
      let path = "\(dice.pick(folders))/\(index)"
      switch dice.number(0...9) {
      case 0, 1:
        source.add(.folder, at: path, mode: dice.pick([0o755, 0o700, sync.removesSources ? 0o750 : 0o555]))
        folders.append(path)
      case 2: source.add(.link, at: path, mode: 0o777, bytes: Array("../\(dice.number(0...9))".utf8))
      default:
        let nearEdge = max(0, dice.pick(dice.chance(0.8) ? Self.edges.dropLast(2) : Self.edges) + dice.number(-1...1))
        addFile(at: path, size: count < 40 && dice.chance(0.5) ? nearEdge : dice.magnitude(upTo: 3000))
      }
    }
    for index in 0..<dice.pick([0, 0, 0, 1, 1, 1, 1, 2]) {
      addFile(at: "\(dice.pick(folders))/large\(index)", size: Int(Limits.largeFile) + dice.magnitude(upTo: 500_000))
    }
    guard !files.isEmpty, dice.chance(sync.archives ? 0.8 : 0.3) else { return }
    let original = source[dice.chance(0.6) ? files.last! : dice.pick(files)]
    for index in 0..<dice.number(1...3) {
      let path = "\(dice.pick(folders))/name\(index)"
      source[path] = original
      files.append(path)
    }
  }

  private func addFile(at path: String, size: Int) {
    let file = source.add(
      .file, at: path, mode: dice.pick([0o644, 0o644, 0o600, 0o775, 0o444]), bytes: dice.bytes(size))
    for _ in 0..<(size > 4096 && dice.chance(0.25) ? dice.number(1...3) : 0) {
      let start = UInt64(dice.number(0...size / 4096) * 4096)
      file.punchHole(start..<start + UInt64(dice.magnitude(upTo: 512) * 4096))
    }
    if dice.chance(0.3) { file.extendedAttributes["user.tag"] = dice.bytes(8) }
    files.append(path)
  }

  private func plantSurplus() {
    var folders = destination.tree.filter { $0.inode.kind == .folder }.map(\.path)
    for index in 0..<dice.number(1...5) {
      let path = dice.pick(folders) + "/" + (index == 2 ? Self.excluded : "surplus\(index)")
      let isFolder = index != 2 && dice.chance(0.3)
      destination.add(isFolder ? .folder : .file, at: path, mode: 0o755, bytes: isFolder ? [] : dice.bytes(100))
      if isFolder { folders.append(path) }
      surplus.append(path)
    }
  }

  private func plantOlderVersions() {
    destination.add(.folder, at: Self.top, mode: 0o755)
    for (path, new) in source.tree.dropFirst() where dice.chance(0.7) {
      guard destination[path.split(separator: "/").dropLast().joined(separator: "/")]?.kind == .folder else { continue }
      var (kind, bytes) = (new.kind, new.bytes)
      switch dice.number(0...7) {
      case 0: (kind, bytes) = (new.kind == .file ? .link : .file, Array("old".utf8))
      case 1...2 where !bytes.isEmpty: bytes[dice.number(0...bytes.count - 1)] ^= 1
      case 3...5 where kind == .file:
        let start = dice.number(0...bytes.count)
        bytes = Array(bytes[..<start]) + dice.bytes(dice.number(1...999)) + Array(bytes[start...].dropFirst(1000))
      default: break
      }
      let old = destination.add(
        kind, at: path, mode: kind == .file ? 0o644 : new.kind == kind ? new.mode : 0o777, bytes: bytes)
      guard kind != .folder else { continue }
      if bytes.equals(new.bytes), dice.chance(0.5) { old.modified = new.modified }
      if kind == .file, destination.hasHardLinks, dice.chance(0.2) { destination["other name \(old.number)"] = old }
    }
    if sync.deletes { plantSurplus() }
    for (path, old) in destination.tree where old.kind != .folder {
      originals[path] = Version(kind: old.kind, bytes: old.bytes)
      remember(old, at: path)
    }
    // No old file has the time of its source by accident.
    for (path, old) in destination.tree where source[path]?.bytes.equals(old.bytes) != true {
      old.modified = Timestamp(seconds: 5)
    }
  }

  private func remember(_ file: Inode) { for path in files where source[path] === file { remember(file, at: path) } }

  /// Gives a file other contents under its old size and time, as the next release from an archive does.
  func unpackNextRelease() {
    guard let file = files.lazy.compactMap({ self.source[$0] }).first(where: { !$0.bytes.isEmpty }) else { return }
    file.write([file.bytes[0] ^ 1], at: 0)
    file.changed = source.now()
    remember(file)
  }

  private func remember(_ inode: Inode, at path: String) {
    if let last = history[path]?.last, last.kind == inode.kind, last.bytes.equals(inode.bytes) { return }
    history[path, default: []].append(Version(kind: inode.kind, bytes: inode.bytes))
  }

  /// Changes a source: this one if it is a file, else any. With `stealthily`, size and time may be put back, unless
  /// the receiver has a file with just those.
  func edit(_ wanted: Inode? = nil, stealthily: Bool = false) {
    files.removeAll { source[$0] == nil }
    guard !files.isEmpty else { return }
    let path =
      files.first { wanted != nil && source[$0] === wanted } ?? (dice.chance(0.5) ? files.last! : dice.pick(files))
    var file = source[path]!
    let (size, modified) = (file.bytes.count, file.modified)
    func rewrite() {
      let start = dice.number(0...max(size - 1, 0))
      file.write(dice.bytes(min(size - start, dice.magnitude(upTo: 300_000))), at: start)
    }
    switch file.links > 1 && dice.chance(0.5) ? 7 : dice.number(0...9) {
    case 0...2: file.write(dice.bytes(dice.magnitude(upTo: 100_000)), at: size)
    case 3: file.resize(to: dice.chance(0.5) ? dice.number(0...size) : max(0, size - dice.magnitude(upTo: 1000)))
    case 4...5: rewrite()
    case 6:
      rewrite()
      file.write(dice.bytes(100), at: size)
    case 7: file = source.add(.file, at: path, bytes: dice.bytes(size))
    case 8:
      (source[path], hasLostSource) = (nil, true)
      return files.removeAll { $0 == path }
    default: break
    }
    source.touch(file)
    let isKnown = files.contains { source[$0] === file && destination[$0]?.modified == modified }
    if stealthily, file.bytes.count == size, !isKnown { file.modified = modified }
    remember(file)
  }

  func append(to file: Inode) {
    guard files.contains(where: { source[$0] === file }) else { return }
    file.write(dice.bytes(dice.number(1...200)), at: file.bytes.count)
    source.touch(file)
    remember(file)
  }

  /// Harms a manifest or a partial file, if there is one. Returns whether there was.
  func damageStage() -> Bool {
    // A power cut can leave a published file with its old name too, and harm to that would not be the transfer's.
    let staged = destination[Name.stage.description]?.listing.filter { $0.value.links == 1 && $0.value.bytes.count > 0 }
    guard let staged, !staged.isEmpty else { return false }
    let (name, file) = dice.pick(staged)
    let offset = dice.number(0...file.bytes.count - 1)
    switch dice.number(0...5) {
    case 0: file.resize(to: offset)
    case 1: file.write(dice.bytes(dice.magnitude(upTo: 5000)), at: dice.pick([offset, file.bytes.count]))
    case 2: destination["\(Name.stage)/\(name)"] = nil
    default: file.write([file.bytes[offset] ^ 0x10], at: offset)
    }
    file.flush()
    return true
  }
}
