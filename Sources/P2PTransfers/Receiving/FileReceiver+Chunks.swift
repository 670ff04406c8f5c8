import P2PCodec
import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// A chunk is written by the thread that has received it.
extension FileReceiver {
  package func store(_ bytes: UnsafeRawBufferPointer, as header: ChunkHeader, _ timer: ActivityTimer) throws {
    var news: UInt64 = 0
    let claims = try state.withLock { state in
      try transfer.throwIfOver()
      let claims = try header.extents.map { extent -> (incoming: IncomingFile, isWhole: Bool)? in
        guard let incoming = state.files[extent.attempt.entry] else { return nil }
        let count = try state[incoming].receiveState.claim(extent)
        news.increase(by: count)
        return count > 0 ? (incoming, count == incoming.info.size && incoming.partial == nil) : nil
      }
      state.writers += 1
      return claims
    }
    var written: [(incoming: IncomingFile, result: Written)] = []
    defer { note(written) }
    var offset = 0
    for (extent, claim) in zip(header.extents, claims) {
      let part = bytes.part(from: offset, count: extent.payloadSize)
      offset += part.count
      guard let (incoming, isWhole) = claim else { continue }
      timer.begin(.disk)
      do {
        let checksum = part.count == bytes.count ? header.checksum : nil
        written.append((incoming, try write(part, extent, of: incoming, isWhole: isWhole, checksum: checksum)))
      } catch {
        written.append((incoming, .failed(try outcome(of: error, for: incoming))))
      }
    }
    transfer.tally.withLock { $0.moved.increase(by: news) }
  }

  private enum Written {
    case whole
    case part(Manifest.Record?)
    case failed(Outcome)
  }

  private func write(
    _ bytes: UnsafeRawBufferPointer, _ extent: Extent, of incoming: IncomingFile, isWhole: Bool, checksum: Checksum?
  ) throws -> Written {
    if extent.kind == .hole {
      try incoming.file?.writeHole(extent.range)
      return .part(nil)
    }
    if isWhole {
      try incoming.file?.create(bytes, incoming.info.attributes, incoming.location.archiveMetadata)
      return .whole
    }
    try incoming.file?.write(bytes, at: extent.range.lowerBound)
    return .part(
      incoming.partial.map { _ in Manifest.Record(range: extent.range, checksum: checksum ?? Checksum(of: bytes)) })
  }

  private func note(_ written: [(incoming: IncomingFile, result: Written)]) {
    let concernsChecker = change { state in
      for (incoming, result) in written {
        switch result {
        case .whole: state[incoming].isFinished = true
        case .part(let record): if let record { state.remember(record, of: incoming) }
        case .failed(let outcome): state[incoming].receiveState.giveUp(outcome)
        }
        release(incoming, &state)
      }
      state.writers -= 1
      return written.contains { state[$0.incoming].isWatched }
    }
    if concernsChecker { checkerSignal.changes.notify() }
    if transfer.isOver { transfer.changes.notify() }
  }
}
