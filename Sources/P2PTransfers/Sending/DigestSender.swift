import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// The sender's slow worker: it reads whole files to answer for their contents, so that the walk need not wait.
package final class DigestSender: DiskWorker, @unchecked Sendable {
  package let name = "digest"
  private let sender: FileSender
  private lazy var buffer = Buffer(size: 1 << 20)

  package init(_ sender: FileSender) { self.sender = sender }

  package var signal: WorkSignal { sender.digestSignal }
  private var transfer: Transfer { sender.transfer }

  package func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    guard let (attempt, question) = sender.state.withLock({ $0.questions.popFirst() }) else { return false }
    try sender.reading(attempt) { file in
      if case .blocks(let range, let scale) = question {
        return try describe(
          range.clamped(to: 0..<file.status.size), of: file, attempt, scale: scale, noteProgress: noteProgress)
      }
      let digest = try file.digest(through: sender.folders, buffer: buffer, noteProgress: noteProgress)
      transfer.tellReceiver(question == .commit ? .commit(attempt, digest) : .digest(attempt, digest))
    }
    return true
  }

  private func describe(
    _ range: Range<UInt64>, of file: SourceFile, _ attempt: Attempt, scale: Int,
    noteProgress: @escaping () throws -> Void
  ) throws {
    var page: [Block] = []
    try file.read(through: sender.folders) { handle in
      try FileScanner(of: handle, buffer: buffer, noteProgress: noteProgress).blocks(in: range, scale: scale) { block in
        page.append(block)
        guard page.count == 256 else { return }
        transfer.tellReceiver(.blocks(attempt, page, isLast: false))
        page = []
      }
    }
    transfer.tellReceiver(.blocks(attempt, page, isLast: true))
  }
}
