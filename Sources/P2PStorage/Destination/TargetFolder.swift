import P2PSystem
import P2PWire

/// A folder under the receiver's, or that folder itself.
package final class TargetFolder: FolderNode, @unchecked Sendable {
  /// What had a folder's name, and where it has gone if it is kept.
  package typealias Displaced = (status: FileStatus, backup: BackupPlace?)

  /// As it was found or made. Nil if it is not there: in a dry run, or because it was refused.
  let status: FileStatus?
  /// Made by this transfer, so there is nothing in it to look for.
  package let isNew: Bool
  package let displaced: Displaced?
  let volume: Volume
  /// The mode that it gets once nothing more will be put in it. Set before anything is.
  var finalMode: UInt16?
  /// In a dry run: a real one would change its mode, its owner or its attributes.
  package internal(set) var wouldChange = false
  let caseFoldCheck = Locked(CaseFoldCheck())
  package var isTopOfVolume: Bool { volume !== (parent as? TargetFolder)?.volume }

  /// Tells it from the other folders of this machine.
  package var key: Checksum? { status?.identity.key }
  package var modified: Timestamp? { status?.modified }
  package var traits: VolumeTraits { volume.traits }

  init(
    _ name: Name?, in parent: TargetFolder?, status: FileStatus?, isNew: Bool, displaced: Displaced? = nil,
    on volume: Volume
  ) {
    (self.status, self.isNew, self.displaced, self.volume) = (status, isNew, displaced, volume)
    // Other volumes may renumber a folder that nobody holds open.
    super.init(parent: parent, name: name, identity: volume.traits.isNative ? status?.identity : nil)
  }

  /// Stands in for a folder that could not be entered, so that its entries still have a path.
  package convenience init(missing name: Name, in parent: TargetFolder) {
    self.init(name, in: parent, status: nil, isNew: true, on: parent.volume)
  }
}
