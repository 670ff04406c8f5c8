import P2PExchange
import P2PStorage
import P2PSystem
import P2PWire

/// Cuts and digests the older file of each `Delta`. It is a worker of its own, so that copying can begin meanwhile.
final class BasisScanner: DiskWorker, @unchecked Sendable {
  struct Scan: Sendable {
    let file: any Handle
    let size: UInt64
    let scale: Int
    /// The blocks that the `Delta` has not taken yet. It sets `isOver` too, once it needs no more.
    let results = Locked<(blocks: [Block], isOver: Bool)>(([], false))
  }

  let name = "scan"
  let signal = WorkSignal()
  private let checker: WorkSignal
  private let scans = Locked(Queue<Scan>())
  private lazy var buffer = Buffer(size: Limits.chunkSizes.upperBound)

  init(for checker: WorkSignal) { self.checker = checker }

  func add(_ scan: Scan) {
    scans.withLock { $0.append(scan) }
    signal.wake()
  }

  func step(now: Instant, noteProgress: @escaping () throws -> Void) throws -> Bool {
    guard let scan = scans.withLock({ $0.popFirst() }) else { return false }
    let scanner = FileScanner(of: scan.file, buffer: buffer, noteProgress: noteProgress)
    // What cannot be read of the basis is simply not found in it.
    try? scanner.blocks(in: 0..<scan.size, scale: scan.scale) { block in
      let waiting = try scan.results.withLock { results in
        if results.isOver { throw CancellationError() }
        results.blocks.append(block)
        return results.blocks.count
      }
      if waiting == 64 { checker.wake() }
    }
    scan.results.withLock { $0.isOver = true }
    checker.wake()
    return true
  }
}
