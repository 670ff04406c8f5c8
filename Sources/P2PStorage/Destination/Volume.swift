import P2PSystem

/// A part of the receiver's tree with a stage of its own: a mount, since a rename cannot leave it, or a folder whose
/// files inherit something else than those above it.
final class Volume: Sendable {
  /// Open since before the first write, or a flush of the volume could miss a failure.
  let top: any Handle
  let outer: Volume?
  let traits: VolumeTraits
  let times: Times
  private let inheritance: Inheritance?
  /// An earlier or concurrent transfer had made a stage when this one came.
  let hadStage: Bool
  let stage = Locked<Stage?>(nil)
  /// For files that get their names only at the end of the transfer, when `stage` may be gone.
  let lateStage = Locked<Stage?>(nil)

  init(top: any Handle, below outer: Volume? = nil) throws {
    (self.top, self.outer, traits) = (top, outer, try top.traits())
    times = Times(traits: traits, wereRefused: outer?.times.wereRefused ?? Locked(false))
    inheritance = try top.isWritable ? top.inheritance(top.status()) : nil
    hadStage = try top.status(of: Name.stage.path) != nil
  }

  /// If so, a file that is made in this volume's stage is as good as one that is made in `folder`.
  func passesOnTheSame(as folder: any Handle, _ status: FileStatus) -> Bool {
    folder.inheritance(status) == inheritance
  }

  func leaveStage(_ noteProgress: () throws -> Void = {}) { try? stage.withLock({ $0.take() })?.leave(noteProgress) }

  func leaveLateStage() {
    guard let stage = lateStage.withLock({ $0.take() }) else { return }
    let edit = try? FolderEdit(top, isRoot: outer == nil)
    try? stage.leave()
    edit?.end()
  }
}
