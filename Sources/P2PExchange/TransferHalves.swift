import P2PSystem
import P2PWire

/// The sending half of a transfer, as the session's threads see it. Only `read` may wait, and only for a disk.
package protocol Sending: AnyObject, Sendable {
  var transfer: Transfer { get }
  /// What it lacks when it has nothing to give.
  var awaited: BottleneckKind { get }

  func handle(_ message: ReceiverMessage) throws
  /// The sender that takes over when the receiver wants the transfer as one stream.
  func inOrder() throws -> any Sending
  /// The extents of the next chunk, or none.
  func take(bytes: Int) -> [Extent]
  /// Fills the buffer, and returns the extents that it holds: all but those whose file has changed.
  func read(_ extents: [Extent], into buffer: UnsafeMutableRawBufferPointer) -> [Extent]
  func putBack(_ extents: [Extent])
}

/// The receiving half of a transfer. Only `store` may wait, and only for a disk.
package protocol Receiving: AnyObject, Sendable {
  var transfer: Transfer { get }

  func handle(_ message: SenderMessage) throws
  /// Takes a chunk that has passed its check. `timer` hears of each file, so that many slow ones make no stall.
  func store(_ bytes: UnsafeRawBufferPointer, as header: ChunkHeader, _ timer: ActivityTimer) throws
}
