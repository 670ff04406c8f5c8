import P2PStorage
import P2PSystem
import P2PWire

/// The headers that make a request depend on the version of a file (RFC 9110, 13.2.2).
struct Preconditions {
  private let required, unwanted: [String]?
  private let unmodifiedSince, modifiedSince: HTTPDate?
  private let isReading: Bool
  /// Where the client asks for the rest of a file from, if it does not say of which version.
  let blindStart: UInt64?

  static let failure = Refusal(.preconditionFailed, "The file is not the version that the request's condition names.")

  init(_ request: Request) throws {
    isReading = request.method == "GET" || request.method == "HEAD"
    (required, unwanted) = (request.list("If-Match"), request.list("If-None-Match"))
    unmodifiedSince = request["If-Unmodified-Since"].flatMap(HTTPDate.init)
    modifiedSince = isReading ? request["If-Modified-Since"].flatMap(HTTPDate.init) : nil
    let namesVersion = required != nil || unmodifiedSince != nil || request["If-Range"] != nil
    let start = request["Range"].flatMap { $0.hasSuffix("-") ? UInt64($0.dropFirst("bytes=".count).dropLast()) : nil }
    blindStart = namesVersion || start == 0 ? nil : start
    // To pass over a date that cannot be read would replace the file that it is meant to protect.
    guard isReading || unmodifiedSince != nil || request["If-Unmodified-Since"] == nil else {
      throw Refusal(.badRequest, "If-Unmodified-Since must be a date such as \"Sun, 06 Nov 1994 08:49:37 GMT\".")
    }
  }

  var isEmpty: Bool { required == nil && unwanted == nil && unmodifiedSince == nil && modifiedSince == nil }

  /// Throws unless they hold for the file, which is nil if there is none.
  func require(_ file: FileStatus?) throws {
    if let required {
      guard let file, required.contains("*") || required.contains(file.entityTag) else { throw Self.failure }
    } else if let file, let unmodifiedSince, unmodifiedSince.isBefore(file.modified) {
      throw Self.failure
    }
    if !isReading, let file, isKnownToClient(file) { throw Self.failure }
  }

  func isKnownToClient(_ file: FileStatus) -> Bool {
    guard let unwanted else { return modifiedSince?.isBefore(file.modified) == false }
    return ["*", file.entityTag, "W/" + file.entityTag].contains(where: unwanted.contains)
  }
}

extension FileStatus {
  var entityTag: String { "\"\(versionKey.bytes.hex)\"" }
}
