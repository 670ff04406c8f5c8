import P2PExchange
import P2PStorage
import P2PSystem
import P2PTransfers
import P2PWire

/// A request that is not carried out, and the reason in a sentence.
struct Refusal: Error {
  let status: Response.Status
  let text: String

  init(_ status: Response.Status, _ text: String) { (self.status, self.text) = (status, text) }

  /// All that a stranger ever gets, and so also the answer for any address that leads nowhere.
  static let notFound = Refusal(.notFound, "Not found. If this link has worked before, ask for the new one.")

  fileprivate init(_ error: any Error) {
    switch (error, (error as? EntryFailure)?.outcome) {
    case (let refusal as Refusal, _): self = refusal
    case (_, OrderedFile.conditionFailed): self = Preconditions.failure
    case (let failure as EntryFailure, .failed(let reason)):
      self.init(failure.hasRival ? .conflict : .forbidden, Self.sentence(reason))
    case (_, .conflict): self.init(.conflict, "A different file has that name, and the receiver keeps it.")
    case (is CancellationError, _): self.init(Fault(.lost, "the transfer has ended"))
    default: self.init(Fault(error))
    }
  }

  private init(_ fault: Fault) {
    let statuses: [Fault.Code: Response.Status] = [
      .declined: .forbidden, .limit: .tooLarge, .destination: .insufficientStorage, .source: .notFound,
      .invalidArgument: .badRequest, .lost: .gone, .cancelled: .unavailable,
    ]
    self.init(statuses[fault.code] ?? .serverError, Self.sentence(fault.text))
  }

  private static func sentence(_ clause: String) -> String { clause.prefix(1).uppercased() + clause.dropFirst() + "." }
}

extension Response {
  init(_ error: any Error) {
    let refusal = Refusal(error)
    self.init(
      refusal.status, ["Content-Type": "text/plain; charset=utf-8"], body: .bytes(Array(refusal.text.utf8) + [.newline])
    )
  }
}
