import P2PSecurity
import P2PSystem
import P2PWire
import PeerTransfer

enum ExitCode: Int32 {
  case success = 0
  case failed = 1
  case usage = 2
  case partial = 3
  case refused = 4
  case lost = 5
  case interrupted = 130
  case terminated = 143

  /// The code of a command that sent to several peers.
  init(combining codes: [ExitCode]) {
    if Set(codes).count <= 1 {
      self = codes.first ?? .success
    } else {
      self = codes.contains { $0 == .success || $0 == .partial } ? .partial : .failed
    }
  }

  fileprivate init(_ code: PeerError.Code) {
    switch code {
    case .invalidArgument: self = .usage
    case .notTrusted, .wrongSecret, .keyChanged, .declined: self = .refused
    case .notFound, .lost: self = .lost
    default: self = .failed
    }
  }
}

/// Any error, as people and scripts are told of it. The texts are already safe for a terminal.
struct Failure: Error {
  let exitCode: ExitCode
  /// The `code` of the JSON event.
  let code: String
  let message: String
  var hint: String?
}

extension Failure {
  init(_ code: PeerError.Code, _ message: String, hint: String? = nil) {
    self.init(exitCode: ExitCode(code), code: code.rawValue, message: message, hint: hint)
  }

  init(_ error: any Error) {
    // A signal comes first: it also reaches ssh and the rest of a pipeline, whose failures are only its echo.
    if let exitCode = Interruption.exitCode {
      self.init(exitCode: exitCode, code: "interrupted", message: "stopped")
      return
    }
    switch error {
    case let failure as Failure: self = failure
    case let fault as Fault: self.init(PeerError(fault))
    case let error as PeerError: self.init(error.code, error.message, hint: error.hint.map(Hint.forCommand))
    case let error as SecurityError: self.init(.configuration, error.message, hint: error.hint.map(Hint.forCommand))
    case is CancellationError: self.init(.cancelled, "the receiver is stopping")
    default: self.init(exitCode: .failed, code: "system", message: printable("\(error)".utf8))
    }
  }

  static func usage(_ message: String, hint: String? = nil) -> Failure {
    Failure(.invalidArgument, message, hint: hint)
  }

  static func incomplete(_ text: String) -> Failure { Failure(exitCode: .partial, code: "incomplete", message: text) }

  var isInterruption: Bool { exitCode == .interrupted || exitCode == .terminated }
}
