import Foundation
import TestSupport
import Testing

/// One line of `--json`.
struct Event: Sendable, CustomStringConvertible {
  enum Value: Decodable, Equatable {
    case null
    case flag(Bool)
    case number(Double)
    case text(String)
    case list([Value])
    case object([String: Value])

    init(from decoder: any Decoder) throws {
      let value = try decoder.singleValueContainer()
      self =
        try value.decodeNil()
        ? .null
        : (try? value.decode(Bool.self)).map(Value.flag) ?? (try? value.decode(Double.self)).map(Value.number)
          ?? (try? value.decode(String.self)).map(Value.text) ?? (try? value.decode([String: Value].self)).map(
            Value.object)
          ?? .list(value.decode([Value].self))
    }
  }

  let fields: [String: Value]
  let description: String

  /// The whole lines of `text` that are JSON objects.
  static func all(in text: String) -> [Event] {
    text.split(separator: "\n", omittingEmptySubsequences: false).dropLast().compactMap { line in
      guard line.hasPrefix("{"), let fields = try? JSONDecoder().decode([String: Value].self, from: Data(line.utf8))
      else { return nil }
      return Event(fields: fields, description: String(line))
    }
  }

  func text(_ name: String) -> String? { if case .text(let text) = fields[name] { text } else { nil } }
  func number(_ name: String) -> Int? { if case .number(let number) = fields[name] { Int(number) } else { nil } }
  func flag(_ name: String) -> Bool? { if case .flag(let flag) = fields[name] { flag } else { nil } }

  /// A number that must be there.
  func count(_ name: String, at place: SourceLocation = #_sourceLocation) throws -> Int {
    try #require(number(name), "\(name) of \(self)", sourceLocation: place)
  }
}

/// What a program has said: all of it for an `Outcome`, and so far for a `Child`.
protocol Transcript {
  var output: String { get }
  var errors: String { get }
}

extension Transcript {
  /// The events of one kind, from standard error too, where `--stdout` puts them.
  func events(_ kind: String) -> [Event] {
    (Event.all(in: output) + Event.all(in: errors)).filter { $0.text("event") == kind }
  }

  /// The sorted paths of the entries that have a status.
  func paths(_ status: String) -> [String] {
    events("entry").filter { $0.text("status") == status }.compactMap { $0.text("path") }.sorted()
  }

  /// The latest summary.
  func summary(at place: SourceLocation = #_sourceLocation) throws -> Event {
    try #require(events("summary").last, "\(output)\(errors)", sourceLocation: place)
  }
}

extension Child: Transcript {
  /// Waits until so many `progress` events in a row, which are a fifth of a second apart, show the same bytes.
  func waitForStandstill(events count: Int) async throws {
    try await waitUntil("a standstill: \(output.suffix(2000))\(errors.suffix(2000))") {
      let latest = events("progress").suffix(count)
      return latest.count == count && Set(latest.map { $0.number("bytes") }).count == 1
    }
  }

  @discardableResult
  func waitForEvent(_ kind: String, where fits: (Event) -> Bool = { _ in true }) async throws -> Event {
    var report: String { "a \(kind) event\noutput: \(output.suffix(2000))\nerrors: \(errors.suffix(4000))" }
    return try await eventually(report) {
      let isOver = !isRunning
      if isOver { try await finish() }
      if let event = events(kind).first(where: fits) { return event }
      if isOver { throw TestFailure("the program ended without \(report)") }
      return nil
    }
  }
}

extension Child.Outcome: Transcript {
  /// Ends the test on any other exit code. `words` may be on either output, in any letter case.
  @discardableResult
  func expect(_ code: some BinaryInteger, saying words: String..., at place: SourceLocation = #_sourceLocation) throws
    -> Self
  {
    try #require(Int(status) == Int(code), "\(self)", sourceLocation: place)
    let said = (errors + output).lowercased()
    for word in words where !said.contains(word.lowercased()) {
      Issue.record("nothing says \"\(word)\": \(self)", sourceLocation: place)
    }
    return self
  }
}
