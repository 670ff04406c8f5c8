import Foundation
import TestSupport
import Testing

extension Site {
  func tus(_ method: String, _ url: String, _ headers: String..., body: String? = nil) async throws -> Answer {
    let type = body == nil ? [] : ["Content-Type: application/offset+octet-stream"]
    let options = (["Tus-Resumable: 1.0.0"] + type + headers).flatMap { ["-H", $0] }
    return try await request(
      url, options + (method == "HEAD" ? ["-I"] : ["-X", method]) + (body.map { ["--data-binary", $0] } ?? []))
  }

  /// Returns the upload's address.
  func createUpload(_ name: String, size: Int, at receiver: Receiver, header: String = "None:") async throws -> String {
    let metadata = "Upload-Metadata: flag, filename \(Data(name.utf8).base64EncodedString())"
    let answer = try await tus("POST", receiver.link + "tus/", "Upload-Length: \(size)", metadata, header)
    try #require(answer.status == 201, "\(answer.text)")
    return receiver.origin + (try #require(answer.headers["location"]))
  }

  /// Returns the header that puts a request in the batch.
  func beginBatch(_ amounts: String, at receiver: Receiver) async throws -> String {
    let batch = try await request(receiver.link + "batches/?names=name&count=1&" + amounts, "-X", "POST")
    return "P2PCP-Batch: " + (try #require(batch.headers["p2pcp-batch"]))
  }
}
