import P2PExchange
import P2PSession
import P2PSystem
import P2PTransfers
import P2PWire

/// Runs `body` with a session whose other end is a folder on this machine.
///
/// Whatever is sent over it is copied there, and is flushed, resumed and reported as with any peer. Large files share
/// their blocks with the source where the volume can. A `Broadcast` to several such sessions reads its sources once.
///
/// - Parameters:
///   - folder: Made if it is missing.
///   - receiving: How to take it. What is sent needs no permission to delete, or to set owners.
///   - options: Of these, the timeout, the rate limit and the number of streams apply.
///   - isolation: The actor that `body` runs on.
///   - body: The session lasts as long as this does.
/// - Returns: What `body` returns.
/// - Throws: `PeerError`, or what `body` throws.
@discardableResult
public func withLocalSession<Result>(
  into folder: RawPath, receiving: ReceiveOptions = ReceiveOptions(), options: PeerOptions = PeerOptions(),
  isolation: isolated (any Actor)? = #isolation, _ body: (PeerSession) async throws -> Result
) async throws -> Result {
  try await exposed {
    guard !folder.path.isEmpty else { throw Fault(.invalidArgument, "the folder to copy into is empty") }
    var receiving = receiving
    (receiving.allowsDeleting, receiving.allowsOwners, receiving.dotNames) = (true, true, .anywhere)
    let (near, far) = try LocalLink.open(options.settings(), named: folder.description)
    let (receives, core) = (ActiveReceives(), near.session?.core)
    let receiver = PeerSession(far, options, receives: receives)
    let answering = Task { [receiving] in
      try await withThrowingDiscardingTaskGroup { group in
        for try await offer in receiver.offers {
          // The sender is told of each failure.
          group.addTask { _ = try? await offer.accept(into: folder, options: receiving, from: core?.outgoing) }
        }
      }
    }
    defer {
      answering.cancel()
      for end in [near, far] { end.release() }
    }
    func close() async {
      core?.sayGoodbye(nil)
      await receives.waitIgnoringCancellation(for: .milliseconds(700))
    }
    do {
      let result = try await body(PeerSession(near, options, receives: ActiveReceives(), localFolder: folder.path))
      await close()
      return result
    } catch {
      await close()
      throw error
    }
  }
}
