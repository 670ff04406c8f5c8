import P2PSystem

/// A volume in memory that promises no more than POSIX does, except that each folder's changes keep their order.
final class SimulatedDisk {
  struct Lock {
    let inode: UInt64
    let byte: UInt64
    let isExclusive: Bool
    let handle: ObjectIdentifier
    let program: Program
  }

  var traits = VolumeTraits(
    isNative: true, hasReliableVolumeFlush: true, mayFoldNames: false)
  var hasHardLinks = true
  var punchesHoles = true
  /// A defect for the simulation to catch.
  var ignoresDataFlush = false
  var locks: [Lock] = []
  /// The inode of each write-back that has failed behind the programs' backs.
  var failedWriteBacks: [Inode] = []
  private(set) var inodes: [Inode] = []
  /// Long ago, so that no reader waits for a fresh file's clock tick to pass.
  let clock: Locked<Int64>

  init(clock: Locked<Int64> = Locked(1_000_000)) {
    self.clock = clock
    make(.folder, mode: 0o755).links = 1
  }

  var root: Inode { inodes[0] }

  /// No two moments are the same.
  func now() -> Timestamp {
    let time = clock.withLock { $0.takeNext() }
    return Timestamp(seconds: time, nanoseconds: 1 + UInt32(time % 1000))
  }

  @discardableResult
  func make(_ kind: FileStatus.Kind, mode: UInt16) -> Inode {
    inodes.append(Inode(number: UInt64(inodes.count), kind: kind, mode: mode, now: now()))
    return inodes[inodes.count - 1]
  }

  func touch(_ inode: Inode) { (inode.modified, inode.changed) = (now(), now()) }

  func change(_ folder: Inode, _ change: Inode.Change) {
    for (name, inode) in change {
      folder.names[name]?.changed = now()
      inode?.changed = now()
    }
    folder.apply(change)
    touch(folder)
  }

  func flush() { for inode in inodes { inode.flush() } }

  func losePower(_ dice: Dice) {
    let keepsMoves = inodes.count.isMultiple(of: 2)
    for inode in inodes { inode.settleMovedFolders(keeping: keepsMoves) }
    for inode in inodes {
      inode.losePower(dice)
      inode.links = 0
    }
    root.links = 1
    for (_, inode) in tree { inode.links += 1 }
    locks = []
  }

  /// The tests' own way in, past permissions and failures.
  subscript(path: String) -> Inode? {
    get { path.split(separator: "/").reduce(root) { $0?.names[String($1)] } }
    set {
      let parts = path.split(separator: "/")
      change(self[parts.dropLast().joined(separator: "/")]!, [(String(parts.last!), newValue)])
    }
  }

  /// What the path leads to if a power cut takes every name that is not flushed.
  func flushed(_ path: String, under folder: Inode? = nil) -> Inode? {
    path.split(separator: "/").reduce(folder ?? root) { $0?.flushedNames[String($1)] }
  }

  /// Everything under the root, each folder before what it holds.
  var tree: [(path: String, inode: Inode)] { Self.tree(under: root) }

  static func tree(under root: Inode) -> [(path: String, inode: Inode)] {
    func under(_ folder: Inode, _ prefix: String) -> [(path: String, inode: Inode)] {
      folder.listing.flatMap { [(prefix + $0.key, $0.value)] + under($0.value, prefix + $0.key + "/") }
    }
    return under(root, "")
  }

  @discardableResult
  func add(_ kind: FileStatus.Kind, at path: String, mode: UInt16 = 0o644, bytes: [UInt8] = []) -> Inode {
    let inode = make(kind, mode: mode)
    inode.write(bytes, at: 0)
    self[path] = inode
    return inode
  }

  func open(for program: Program = Program()) -> any Handle { SimulatedHandle(root, path: "", on: self, for: program) }
}

/// A process that has files open. Once it is dead its calls do nothing, and its locks are gone.
final class Program {
  enum Call: CaseIterable { case open, look, lock, make, remove, read, write, setAttributes, flush, close, rename }

  var isAlive = true
  var hasDescriptorsToSpare = true
  /// Comes after each write. With true the data is lost, which only the handles that are open now will be told.
  var failsWriteBack: (Inode) -> Bool = { _ in false }
  /// Comes first in every call. It may return an error for the call to fail with.
  var onCall: (Call, Inode) -> Int32? = { _, _ in nil }
  /// Comes last in the calls that no caller makes under a mutex, so that other threads' steps can be taken there.
  var meanwhile: () -> Void = {}
  /// A file or link has been moved to this path.
  var onRename: (String, Inode) -> Void = { _, _ in }
  /// This path is about to be removed.
  var onRemove: (String, Inode) -> Void = { _, _ in }
}
