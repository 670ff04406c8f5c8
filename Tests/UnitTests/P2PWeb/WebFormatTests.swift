import Foundation
import P2PSystem
import TestSupport
import Testing

@testable import P2PSecurity
@testable import P2PWeb

@Suite struct WebFormatTests {
  private func sample(_ name: String) throws -> String {
    try String(contentsOfFile: Repository.fixture("Web/" + name), encoding: .utf8)
  }

  /// The second line is the version that the upload's manifest holds.
  @Test func opensTheSampleOfAnUploadsID() throws {
    let lines = try sample("upload-id").split(separator: "\n").map(String.init)
    let id = try #require(UploadID(lines[0]))
    #expect(BytePath(id.names) == "my photos/été?.jpg" && id.size == 5 << 30)
    #expect(id.modified == Timestamp(seconds: 1_700_000_000, nanoseconds: 123_000_000) && id.key.bytes.hex == lines[1])
  }

  @Test func opensTheSampleOfAnIDWithACondition() throws {
    let id = try #require(UploadID(sample("upload-id-with-condition").trimmed))
    #expect(BytePath(id.names) == "my photos/été?.jpg" && id.size == 5 << 30 && id.replaced == Array(0..<16))
  }

  @Test(arguments: [
    "", "2 1 0 0 a", "2 1 0 0 xy a", "2 1 0 0 AB a", "3 1 0 0 a", "1 1 0 0 ", "1 1 0 0 ../a", "1 1 0 0 /a",
    "1 1 0 0 a//b", "1 01 0 0 a", "1 -1 0 0 a",
    "1 1 0 1000000000 a", "1 72057594037927937 0 0 a", "1 1 9223372036854775808 0 a",
  ])
  func refusesAnIDThatItDidNotMake(fields: String) {
    #expect(UploadID(Data(fields.utf8).base64EncodedString().replacing("=", with: "")) == nil)
  }

  @Test func anyUploadSurvivesItsID() throws {
    var generator = SeededGenerator(seed: 1)
    for _ in 0..<200 {
      let names = (0..<3).compactMap { _ in Name(BytePath(generator.bytes(.random(in: 1...9, using: &generator)))) }
      let time = Timestamp(seconds: .random(in: .min ... .max, using: &generator), nanoseconds: 999_999_999)
      let id = UploadID(names + [Name(known: " ")], size: .random(in: 0...1 << 56, using: &generator), modified: time)
      let copy = try #require(UploadID(id.description))
      #expect(copy.names == id.names && copy.size == id.size && copy.modified == time)
    }
  }

  @Test func opensTheSampleCertificate() throws {
    let certificate = try WebCertificate(parsing: Array(sample("web-certificate").utf8), subject: "the sample")
    let encoded = try sample("web-certificate").components(separatedBy: "-----")[2]
    let bytes = try #require(Data(base64Encoded: encoded, options: .ignoreUnknownCharacters))
    #expect(certificate.fingerprint == Sodium.library.sha256(Array(bytes)).hex)
    #expect(certificate.hostNames.first == "localhost" && certificate.names(address: "::1"))
  }

  @Test func replacesOnlyACertificateThatHasExpired() throws {
    let scratch = try Scratch()
    let home = try Home(path: BytePath(scratch.path))
    let expired = try sample("web-certificate-expired")
    for text in [expired.replacing("certificate 1", with: "certificate 2"), String(expired.prefix(300))] {
      try scratch.write("web-certificate", text)
      #expect(throws: SecurityError.self) { try home.webCertificate() }
      #expect(try scratch.text("web-certificate") == text)
    }
    try scratch.write("web-certificate", expired)
    try scratch.open().open("web-certificate", .read(following: false)).setMode(0o604)
    #expect(try !home.webCertificate().hasExpired && scratch.text("web-certificate") != expired)
    #expect(try scratch.open().status(of: "web-certificate")?.mode == 0o600)
  }

  @Test func readsRanges() {
    let ranges: [String: ByteRange] = [
      "bytes=0-0": .part(0..<1), "Bytes = 2 - 4": .part(2..<5), "bytes=7-": .part(7..<10), "bytes=-3": .part(7..<10),
      "bytes=-30": .part(0..<10), "bytes=5-18446744073709551616": .part(5..<10), "bytes=10-": .unsatisfiable,
      "bytes=18446744073709551616-": .unsatisfiable, "bytes=-0": .unsatisfiable, "bytes=4-2": .whole, "bytes=-": .whole,
      "bytes=0-1,3-4": .whole, "bytes=+1-2": .whole, "lines=1-2": .whole, "": .whole,
    ]
    for (header, range) in ranges { #expect(ByteRange(header, size: 10) == range, "\(header)") }
    #expect(ByteRange("bytes=-1", size: 0) == .unsatisfiable && ByteRange("bytes=0-", size: 0) == .unsatisfiable)
  }
}
