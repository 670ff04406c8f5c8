import P2PSystem

/// A web server on loopback for the files of a scratch folder. A URL's query makes it misbehave, in the ways that
/// `web_server.py` lists.
package final class WebServer: Sendable {
  package let files: Scratch
  private let process: Child
  private let scheme: String
  private let port: String

  /// With `host`, it is that host's loopback.
  package init(tls: Bool = false, on host: LabHost? = nil) async throws {
    files = try Scratch()
    var command = Command(["python3", Repository.root + "/Tests/TestSupport/web_server.py", files.path])
    if tls {
      let (certificate, key) = (files[".certificate"], files[".key"])
      let request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
      try await Command(
        ["openssl"] + request.split(separator: " ").map(String.init) + ["-out", certificate, "-keyout", key]
      ).check()
      command.arguments += [certificate, key]
    }
    process = try await (host?.command(command) ?? command).start()
    scheme = tls ? "https" : "http"
    port = String(try await process.waitForLine(containing: "port ").dropFirst("port ".count))
  }

  /// The file to trust, with `tls`.
  package var certificate: String { files[".certificate"] }

  /// `target` is a path with any query, as `file?cut=100`; `login` is `user:password`.
  package func url(_ target: String, login: String? = nil) -> String {
    "\(scheme)://\(login.map { $0 + "@" } ?? "")127.0.0.1:\(port)/\(target)"
  }

  /// The `Range` header of each request so far, or `-`.
  package func ranges() throws -> [String] { try files.text(".ranges").split(separator: "\n").map(String.init) }
}
