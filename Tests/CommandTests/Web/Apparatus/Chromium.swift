import Foundation
import P2PSystem
import TestSupport
import Testing

/// Debian's Chromium on a host of a `Lab`, driven by its DevTools protocol over a pipe.
final class Chromium: Sendable {
  struct Tab {
    fileprivate let browser: Chromium
    fileprivate let session: String
  }

  private let process: Child
  private let nextID = Locked(1)

  /// What it downloads lands in `downloads` in the host's home folder.
  init(on host: LabHost) async throws {
    let flags = [
      "--headless", "--no-sandbox", "--disable-gpu", "--ignore-certificate-errors", "--remote-debugging-pipe",
      "--no-first-run", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 10.77.*",
      "--user-data-dir=" + host.home["profile"],
    ]
    process = try await host.start(
      Command(["sh", "-c", #"exec chromium "$@" 3<&0 4>&1 >&2"#, "sh"] + flags, input: .pipe))
    try await call("Browser.setDownloadBehavior", ["behavior": "allow", "downloadPath": host.home["downloads"]])
  }

  /// Returns once the page has set itself up, or says why it cannot. `script` runs before the page's own.
  func open(_ url: String, after script: String = "") async throws -> Tab {
    let target = try await call("Target.createTarget", ["url": "about:blank"])["targetId"] ?? ""
    let session = try await call("Target.attachToTarget", ["targetId": target, "flatten": true])["sessionId"]
    let tab = Tab(browser: self, session: try #require(session as? String))
    try await tab.call("Log.enable")
    try await tab.call("Runtime.enable")
    try await tab.call("Page.enable")
    try await tab.call("Page.addScriptToEvaluateOnNewDocument", ["source": script])
    try await tab.call("Page.navigate", ["url": url])
    try await tab.wait(for: "document.querySelector('section:not([hidden]), #notice:not(:empty)')")
    return tab
  }

  /// Uncaught exceptions, and all that the page's security policy has blocked.
  var complaints: [Substring] {
    process.output.split(separator: "\0").filter {
      $0.contains("Runtime.exceptionThrown") || $0.contains(#""source":"security""#)
    }
  }

  @discardableResult
  fileprivate func call(_ method: String, _ parameters: [String: Any], in session: String? = nil) async throws
    -> [String: Any]
  {
    let (id, start) = (nextID.withLock { $0.takeNext() }, process.output.utf8.count)
    var message: [String: Any] = ["id": id, "method": method, "params": parameters]
    message["sessionId"] = session
    try await process.write(Array(JSONSerialization.data(withJSONObject: message)) + [0])
    let answer = try await eventually("an answer to \(method): \(process.errors.suffix(2000))", within: patience * 3) {
      process.output.utf8.dropFirst(start).split(separator: 0, omittingEmptySubsequences: false).dropLast()
        .first { $0.starts(with: "{\"id\":\(id),".utf8) }.map { Data($0) }
    }
    let result = (try JSONSerialization.jsonObject(with: answer) as? [String: Any])?["result"] as? [String: Any]
    guard let result, result["exceptionDetails"] == nil else {
      throw TestFailure("\(method) has failed: \(String(decoding: answer, as: UTF8.self))")
    }
    return result
  }
}

extension Chromium.Tab {
  @discardableResult
  func call(_ method: String, _ parameters: [String: Any] = [:]) async throws -> [String: Any] {
    try await browser.call(method, parameters, in: session)
  }

  /// The value of a JavaScript expression, as a string.
  @discardableResult
  func evaluate(_ expression: String) async throws -> String {
    try await object("(async () => String(await (\(expression))))()")["value"] as? String ?? ""
  }

  func wait(for condition: String) async throws {
    var text = ""
    try await waitUntil("\(condition) on a page that says: \(text)", within: patience * 2) {
      // A page that is being replaced has nowhere to run a script.
      guard (try? await evaluate("!!(\(condition))")) != "true" else { return true }
      text = (try? await evaluate("document.body.innerText")) ?? text
      try await Task.sleep(for: .milliseconds(100))
      return false
    }
  }

  func wait(forText text: String) async throws { try await wait(for: "document.body.innerText.includes(`\(text)`)") }

  func click(_ selector: String) async throws { try await evaluate("document.querySelector(`\(selector)`).click()") }

  /// As a file dialog would.
  func pick(_ paths: [String], into input: String) async throws {
    let id = try await object("document.getElementById('\(input)')")["objectId"] ?? ""
    try await call("DOM.setFileInputFiles", ["files": paths, "objectId": id])
  }

  func drop(_ paths: [String]) async throws {
    let data: [String: Any] = ["items": [String](), "files": paths, "dragOperationsMask": 1]
    for type in ["dragEnter", "dragOver", "drop"] {
      try await call("Input.dispatchDragEvent", ["type": type, "x": 100, "y": 100, "data": data])
    }
  }

  func press(_ key: String, code: Int, text: String = "") async throws {
    for type in ["keyDown", "keyUp"] {
      try await call("Input.dispatchKeyEvent", ["type": type, "key": key, "windowsVirtualKeyCode": code, "text": text])
    }
  }

  private func object(_ expression: String) async throws -> [String: Any] {
    try await call("Runtime.evaluate", ["expression": expression, "awaitPromise": true])["result"] as? [String: Any]
      ?? [:]
  }
}
