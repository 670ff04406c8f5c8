import P2PSystem
import PeerTransfer

/// The room in a receiver's folder. A stuck disk keeps one thread, however often it is asked, and nobody waits for it.
final class DiskSpace: Sendable {
  typealias Figures = (free: Int, total: Int)

  private static let patience = Duration.milliseconds(250)

  let folder: BytePath
  private let lastLook = Locked<(figures: Promise<Figures>, deadline: Instant)?>(nil)

  init(of folder: BytePath) { self.folder = folder }

  func measure() -> Result<Figures, Failure> {
    do {
      let look = try lastLook.withLock { last in
        if let last, !last.figures.isResolved { return last }
        let look = (figures: Promise<Figures>(), deadline: Instant.now + Self.patience)
        try spawn("disk space") { [folder] in look.figures.resolve(Result { try folder.volumeSpace() }) }
        last = look
        return look
      }
      guard let figures = try look.figures.wait(until: look.deadline) else {
        throw Failure(.lost, "it does not answer")
      }
      return .success(figures)
    } catch {
      return .failure(Failure(error))
    }
  }
}
