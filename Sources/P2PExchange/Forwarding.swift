import P2PSystem
import P2PWire

/// A chunk that has been read, hashed and compressed once for several receivers.
package struct PackedChunk: Sendable {
  /// Lacks only its serial.
  package let header: ChunkHeader
  package let payload: [UInt8]

  package init(header: ChunkHeader, payload: [UInt8]) { (self.header, self.payload) = (header, payload) }

  /// What its receiver wants of it.
  package var extents: [Extent] { header.extents.filter { !$0.isFiller } }
}

/// A sender whose receiver is one of several that pass pieces on to each other. Neither call may wait.
package protocol BroadcastSending: Sending {
  func handle(_ report: ForwardingReport) throws
  /// The next piece that must come from the sender itself.
  func takePacked() -> PackedChunk?
}

/// A receiver's part in that. It outlasts its transfer, since neighbours may still need the last pieces.
package protocol Forwarding: AnyObject, Sendable {
  var transfer: Transfer { get }
  var isClosed: Bool { get }

  func handle(_ order: ForwardingOrder) throws
  /// Takes a piece that has come from the sender itself.
  func keep(_ piece: PieceID, payload: UnsafeRawBufferPointer)
  func close()
}

/// Those of one session.
package final class Forwarders: Sendable {
  private let all = Locked<[any Forwarding]?>([])

  subscript(id: TransferID) -> (any Forwarding)? { all.withLock { $0?.last { $0.transfer.id == id && !$0.isClosed } } }

  /// Past the limit on transfers, one that the sender has never released makes room.
  package func add(_ forwarder: any Forwarding) {
    let surplus = all.withLock { all -> (any Forwarding)? in
      guard let open = all?.filter({ !$0.isClosed }) else { return forwarder }
      all = open + [forwarder]
      return open.count < Limits.transfers ? nil : open.first(where: \.transfer.isOver)
    }
    surplus?.close()
  }

  func close() { for forwarder in all.withLock({ $0.take() }) ?? [] { forwarder.close() } }
}
