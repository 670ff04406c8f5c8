import FoundationEssentials
import P2PCodec
import P2PSystem
import P2PTransfers
import P2PWire

/// The last part of a tus upload's address. It says all about the upload, so that a receiver that has been started
/// again needs nothing but the partial file to go on.
///
///     base64url of   1 SPACE size SPACE seconds SPACE nanoseconds SPACE path
///     or of          2 SPACE size SPACE seconds SPACE nanoseconds SPACE replaced SPACE path
///
/// The 1 is the format's version. The time is the file's, or else that of the upload's creation, which keeps two
/// uploads of one name apart. The id's checksum is the version in the partial file's manifest.
///
/// Only an upload that was created with a condition has the second form, with its `replaced` in hex.
struct UploadID: CustomStringConvertible {
  let names: [Name]
  let size: UInt64
  let modified: Timestamp
  /// As `OrderedFile.Plan.condition`.
  var replaced: [UInt8]?

  init(_ names: [Name], size: UInt64, modified: Timestamp) {
    (self.names, self.size, self.modified) = (names, size, modified)
  }

  init?(_ text: String) {
    let padding = String(repeating: "=", count: -text.utf8.count & 3)
    let data = Data(base64Encoded: String(text.map { $0 == "-" ? "+" : $0 == "_" ? "/" : $0 }) + padding) ?? Data()
    let count = data.first == UInt8(ascii: "2") ? 5 : 4
    let fields = data.split(separator: UInt8(ascii: " "), maxSplits: count, omittingEmptySubsequences: false)
    let words = fields.prefix(count).map { String(decoding: $0, as: UTF8.self) }
    guard fields.count > count, let size = UInt64(words[1]), size <= Limits.number, let seconds = Int64(words[2]),
      let nanoseconds = UInt32(words[3]), nanoseconds < 1_000_000_000,
      let names = try? [Name](uploadPath: fields[count])
    else { return nil }
    self.init(names, size: size, modified: Timestamp(seconds: seconds, nanoseconds: nanoseconds))
    replaced = words.dropFirst(4).first.flatMap { [UInt8](hex: $0) }
    // That rules out other versions, and a second spelling of the same upload.
    guard description == text else { return nil }
  }

  private var bytes: [UInt8] {
    let numbers = "\(size) \(modified.seconds) \(modified.nanoseconds)"
    return Array((replaced.map { "2 \(numbers) \($0.hex) " } ?? "1 \(numbers) ").utf8) + BytePath(names).bytes
  }

  var description: String {
    String(Data(bytes).base64EncodedString().compactMap { $0 == "+" ? "-" : $0 == "/" ? "_" : $0 == "=" ? nil : $0 })
  }

  var key: Checksum { Checksum(of: bytes) }

  var plan: OrderedFile.Plan {
    var plan = OrderedFile.Plan(names, size: size, modified: modified, version: key)
    plan.condition = replaced
    return plan
  }
}

extension [Name] {
  /// The way to an upload, under the receiver's folder.
  init(uploadPath bytes: some Collection<UInt8>) throws {
    guard bytes.count <= WebLimits.path, let names = BytePath(bytes).names, (1...Limits.depth).contains(names.count)
    else {
      throw Refusal(
        .badRequest,
        "A path is relative, has no \"..\", and has at most \(WebLimits.path) bytes in \(Limits.depth) names of "
          + "\(Name.longest).")
    }
    self = names
  }
}
