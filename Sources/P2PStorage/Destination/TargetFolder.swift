import P2PSystem
import P2PWire

/// A folder under the receiver's, or that folder itself.
package final class TargetFolder: Place, @unchecked Sendable {
  /// As it was found or made. Nil if it is not there: in a dry run, or because it was refused.
  let status: FileStatus?
  /// Made by this transfer, so there is nothing in it to look for.
  package let isNew: Bool
  /// Where what had its name has gone.
  package let backup: Name?
  let volume: Volume
  let spelling = Locked(Spelling())

  init(
    _ name: Name?, in parent: TargetFolder?, status: FileStatus?, isNew: Bool, backup: Name? = nil, on volume: Volume
  ) {
    self.status = status
    self.isNew = isNew
    self.backup = backup
    self.volume = volume
    // Other volumes may renumber a folder that nobody holds open.
    super.init(parent: parent, name: name, identity: volume.traits.isNative ? status?.identity : nil)
  }

  /// Stands in for a folder that could not be entered, so that its entries still have a path.
  package convenience init(missing name: Name, in parent: TargetFolder) {
    self.init(name, in: parent, status: nil, isNew: true, on: parent.volume)
  }
}

/// A part of the receiver's tree with a stage of its own: a mount, since a rename cannot leave it, or a folder whose
/// files inherit something else than those above it.
final class Volume: Sendable {
  /// Open since before the first write, or a flush of the volume could miss a failure.
  let top: any Handle
  let traits: VolumeTraits
  let times: Times
  private let inheritance: Inheritance?
  /// An earlier or concurrent transfer had made a stage when this one came.
  let hadStage: Bool
  let stage = Locked<Stage?>(nil)

  init(top: any Handle, below outer: Volume? = nil) throws {
    self.top = top
    traits = try top.traits()
    times = Times(traits: traits, wereRefused: outer?.times.wereRefused ?? Locked(false))
    inheritance = top.inheritance()
    hadStage = try top.status(of: Stage.name.path) != nil
  }

  /// Whether a file that is made in this volume's stage is as good as one that is made in `folder`.
  func canStage(for folder: any Handle) -> Bool { folder.inheritance().map { $0 == inheritance } ?? true }

  func leaveStage(_ proceed: () throws -> Void = {}) { try? stage.withLock({ $0.take() })?.leave(proceed) }
}
