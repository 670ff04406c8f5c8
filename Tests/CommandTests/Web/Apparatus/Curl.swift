import Foundation
import TestSupport
import Testing

/// What `p2pcp` does for browsers, curl and tus clients.
@Suite(.takesTurns) enum Web {}

extension Site {
  func webReceiver(_ options: [String] = []) async throws -> Receiver {
    try await receiver(["--web", "--web-port", "0"] + options)
  }

  func webSharer(_ arguments: [String]) async throws -> Receiver {
    let usual = ["share", "--json", "--web", "--web-port", "0", "--port", "0", "--bind", "127.0.0.1"]
    return try await Receiver(p2pcp(usual + arguments, at: .receiver))
  }

  /// curl in the working folder. It takes any certificate, and a path as it is.
  func curl(_ arguments: [String]) -> Command {
    Command(
      ["curl", "--silent", "--show-error", "--insecure", "--path-as-is", "--globoff"] + arguments, folder: files.path)
  }

  /// Runs a script that must succeed in the working folder, and returns its output.
  @discardableResult
  func python(_ script: String, _ arguments: String...) async throws -> String {
    try await Command(["python3", "-c", script] + arguments, folder: files.path).check(within: patience * 3)
  }

  func request(_ url: String, _ options: String...) async throws -> Answer { try await request(url, options) }

  func request(_ url: String, _ options: [String]) async throws -> Answer {
    try Answer(await curl(["--include", url] + options).run().expect(0).outputBytes)
  }
}

extension Receiver {
  var link: String { listening.text("web_url") ?? "" }
  var webPort: UInt16 { UInt16(URL(string: link)?.port ?? 0) }
  /// The link without its secret.
  var origin: String { "https://127.0.0.1:\(webPort)" }

  func link(through relay: Relay) -> String { link.replacing(":\(webPort)/", with: ":\(relay.port)/") }
}

/// The final response in what `curl --include` prints.
struct Answer: Equatable {
  let status: Int
  /// By their names in lower case, and without the date.
  private(set) var headers: [String: String] = [:]
  let body: [UInt8]

  init(_ bytes: [UInt8]) throws {
    let end = try #require(Data(bytes).firstRange(of: Data("\r\n\r\n".utf8)))
    let lines = String(decoding: bytes[..<end.lowerBound], as: UTF8.self).split(separator: "\r\n")
    let status = try #require(Int(lines[0].split(separator: " ")[1]))
    guard status != 100 else {
      self = try Answer(Array(bytes[end.upperBound...]))
      return
    }
    (self.status, body) = (status, Array(bytes[end.upperBound...]))
    for parts in lines.dropFirst().map({ $0.split(separator: ": ", maxSplits: 1) }) where parts[0] != "Date" {
      headers[parts[0].lowercased()] = String(parts[1])
    }
  }

  var text: String { String(decoding: body, as: UTF8.self) }
}
