import FoundationEssentials
import P2PExchange
import P2PSecurity
import P2PSystem
import P2PWire

/// The one error that this library throws, besides `CancellationError` and whatever your own closures throw.
public struct PeerError: LocalizedError, Equatable, CustomStringConvertible {
  /// The kind of a failure. Later releases may add more.
  public struct Code: Hashable, Sendable, RawRepresentable {
    /// A stable word for it, such as `not_trusted`.
    public let rawValue: String

    /// The code with this word.
    public init(rawValue: String) { self.rawValue = rawValue }

    /// Lets a code stand as a pattern, as in `catch PeerError.Code.declined`.
    public static func ~= (code: Code, error: any Error) -> Bool { (error as? PeerError)?.code == code }

    /// A name, option or value cannot be used.
    public static let invalidArgument = Code(rawValue: "invalid_argument")
    /// The two ends are not paired and share no key.
    public static let notTrusted = Code(rawValue: "not_trusted")
    /// The shared key or the pairing code is wrong.
    public static let wrongSecret = Code(rawValue: "wrong_secret")
    /// A paired name has answered with another key.
    public static let keyChanged = Code(rawValue: "key_changed")
    /// The peer has declined the invitation or the offer.
    public static let declined = Code(rawValue: "declined")
    /// The invitation was not answered in time.
    public static let unanswered = Code(rawValue: "unanswered")
    /// The peer was never reached.
    public static let notFound = Code(rawValue: "not_found")
    /// The peer was reached and has gone, or a disk has stalled. Sending again resumes.
    public static let lost = Code(rawValue: "lost")
    /// What was to be sent cannot be read.
    public static let source = Code(rawValue: "source")
    /// What has arrived cannot be written.
    public static let destination = Code(rawValue: "destination")
    /// The transfer has ended in good order, but some of it has not arrived.
    public static let incomplete = Code(rawValue: "incomplete")
    /// The identity, the list of peers or a key file cannot be used.
    public static let configuration = Code(rawValue: "configuration")
    /// This machine's network does not allow it.
    public static let network = Code(rawValue: "network")
    /// Another program is listening on the port.
    public static let portInUse = Code(rawValue: "port_in_use")
    /// A limit has been passed.
    public static let limit = Code(rawValue: "limit")
    /// The peer does not speak the protocol.
    public static let protocolViolation = Code(rawValue: "protocol_violation")
    /// The peer has cancelled the transfer.
    public static let cancelled = Code(rawValue: "cancelled")
    /// None of the others.
    public static let other = Code(rawValue: "other")
  }

  /// What kind of failure it is.
  public let code: Code
  /// Which end has failed, on what, and why. It is safe to show on a terminal.
  public let message: String
  /// What to try.
  public let hint: String?

  /// The message and the hint.
  public var description: String { hint.map { "\(message). \($0)" } ?? message }
  /// The message, for `localizedDescription`.
  public var errorDescription: String? { message }

  package init(_ code: Code, _ message: String, hint: String? = nil) {
    (self.code, self.message, self.hint) = (code, message, hint)
  }

  package init(_ fault: Fault) { self.init(Self.codes[fault.code] ?? .other, fault.text, hint: fault.hint) }

  fileprivate static let codes: [Fault.Code: Code] = [
    .invalidArgument: .invalidArgument, .notTrusted: .notTrusted, .wrongSecret: .wrongSecret, .keyChanged: .keyChanged,
    .declined: .declined, .notFound: .notFound, .lost: .lost, .displaced: .lost, .source: .source,
    .destination: .destination, .configuration: .configuration, .network: .network, .portInUse: .portInUse,
    .limit: .limit, .protocolViolation: .protocolViolation, .cancelled: .cancelled,
  ]

  /// What an error looks like from outside the library. Errors that are not the library's own pass unchanged.
  static func exposing(_ error: any Error) -> any Error {
    if error is PeerError { return error }
    if Task.isCancelled, [.cancelled, .displaced].contains((error as? Fault)?.code) { return CancellationError() }
    guard error is any FaultConvertible || error is ThreadShortage || error is SystemError || error is TLSError else {
      return error
    }
    return PeerError(Fault(error))
  }
}

/// Runs the body of a public function.
func exposed<Result>(_ body: () throws -> Result) throws -> Result {
  do { return try body() } catch { throw PeerError.exposing(error) }
}

package func exposed<Result>(isolation: isolated (any Actor)? = #isolation, _ body: () async throws -> Result)
  async throws
  -> Result
{
  do { return try await body() } catch { throw PeerError.exposing(error) }
}

extension PeerError: FaultConvertible {
  package var fault: Fault {
    Fault(Self.codes.first { $0.value == code && $0.key != .displaced }?.key ?? .other, message, hint: hint)
  }
}
