import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Makes sure, in a move, that what the receiver has under a name is not the source itself.
///
/// On Linux's own disks the inode tells. But either folder may be a view of the other, as through sshfs, that has other
/// inodes and remembers old answers. So the receiver makes a name that nobody has asked for yet, and the sender looks
/// for it beside its source.
final class CopyProof {
  enum Verdict: Equatable {
    case waiting, separate
    case refused(Outcome)
  }

  static let isSource = "the receiver's file is the source itself, and not a copy"

  private let receiver: FileReceiver
  private let destination: Destination
  private let senderCanLook: Bool
  private var mark: (name: Name, folder: any Handle, isFolder: Bool)?

  init(_ receiver: FileReceiver, _ context: ReceiveContext) {
    (self.receiver, destination, senderCanLook) = (
      receiver, context.destination, context.terms.features.contains(.safeguards)
    )
  }

  deinit { removeMark() }

  /// Ask again about the same entry for as long as it is `waiting`.
  func verdict(on entry: Entry, as id: EntryID, in folder: OpenFolder) throws -> Verdict {
    guard mark == nil else { return takeAnswer(for: folder) }
    guard let name = entry.name, let block = entry.block, !entry.isFolder, !folder.target.isNew,
      case let extras = try Extras(block: block), extras.origin != nil,
      extras.mayBeView || !folder.target.traits.isNative
    else { return .separate }
    if let known = folder.separation { return known }
    do {
      guard let existing = try destination.inspect(name, in: folder.target), existing.kind != .folder else {
        return .separate
      }
      guard senderCanLook else {
        return .refused(.failed("the sender runs a p2pcp that is too old to show that this is not the source itself"))
      }
      let (name, handle) = (Name.newMark(), try destination.open(folder.target))
      // A view may hold a new file back for a while, but passes a folder on at once.
      let isFolder = !folder.target.traits.isNative
      if isFolder {
        try handle.makeFolder(name.path, mode: 0o700)
      } else {
        _ = try handle.open(name.path, .create(mode: 0o600))
      }
      (mark, folder.wasTouched) = ((name, handle, isFolder), true)
      receiver.state.withLock { $0.isMarkAbsent = nil }
      receiver.sender.tell(.lookFor(name, beside: id))
      return .waiting
    } catch {
      return .refused(try EntryFailure(error, at: folder.target.path(of: name)).outcome)
    }
  }

  private func takeAnswer(for folder: OpenFolder) -> Verdict {
    guard let isAbsent = receiver.state.withLock(\.isMarkAbsent) else { return .waiting }
    removeMark()
    let verdict: Verdict = isAbsent ? .separate : .refused(.failed(Self.isSource))
    // Any other folder takes sources from anywhere.
    if folder.attributes != nil { folder.separation = verdict }
    return verdict
  }

  private func removeMark() {
    if let (name, folder, isFolder) = mark.take() { try? folder.remove(name.path, isFolder: isFolder) }
  }
}
