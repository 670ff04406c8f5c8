internal import CMicrohttpd
import P2PSystem

/// A body that is made while it is sent.
protocol ResponseStream {
  /// Returns how many bytes it has put in the buffer: none only at the end. An error cuts the connection, which the
  /// client can tell from an end.
  func fill(_ buffer: UnsafeMutableRawBufferPointer) throws -> Int
}

struct Response {
  enum Status: UInt32 {
    case ok = 200, created = 201, accepted = 202, noContent = 204, partialContent = 206
    case notModified = 304, permanentRedirect = 308
    case badRequest = 400, forbidden = 403, notFound = 404, methodNotAllowed = 405, conflict = 409, gone = 410
    case lengthRequired = 411, preconditionFailed = 412, tooLarge = 413, unsupportedType = 415
    case rangeNotSatisfiable = 416, locked = 423, serverError = 500, unavailable = 503, insufficientStorage = 507
  }

  enum Body {
    case bytes([UInt8])
    /// The stream is nil in the answer to `HEAD`, and with `notModified`.
    case stream((any ResponseStream)?, size: UInt64?)
  }

  var status: Status
  var headers: [String: String]
  var body: Body

  /// Whatever a response holds, a browser runs none of it, keeps none of it, and tells no other site the link.
  private static let precautions = [
    "Content-Security-Policy": "default-src 'none'; sandbox", "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin", "Referrer-Policy": "no-referrer", "Cache-Control": "no-store",
  ]

  init(_ status: Status, _ headers: [String: String] = [:], body: Body = .bytes([])) {
    (self.status, self.headers, self.body) = (status, headers, body)
  }

  /// Returns false if the library will not send it.
  func send(for request: Request) -> Bool {
    guard let response = make(for: request.connection) else { return false }
    defer { libmicrohttpd.destroy_response(response) }
    let all = Self.precautions.merging(request.responseHeaders) { $1 }.merging(headers) { $1 }
    return all.sorted(by: <).allSatisfy { libmicrohttpd.add_response_header(response, $0, $1) == microhttpd_yes }
      && libmicrohttpd.queue_response(request.handle, status.rawValue, response) == microhttpd_yes
  }

  private func make(for connection: HTTPConnection) -> OpaquePointer? {
    switch body {
    case .bytes(var bytes):
      return libmicrohttpd.create_response_from_buffer(bytes.count, &bytes, microhttpd_copy)
    case .stream(let stream, let size):
      return libmicrohttpd.create_response_from_callback(
        size ?? microhttpd_size_unknown, WebLimits.block,
        { context, _, start, count in
          let feeder = Unmanaged<Feeder>.fromOpaque(context!).takeUnretainedValue()
          return feeder.fill(UnsafeMutableRawBufferPointer(start: start, count: count))
        }, Unmanaged.passRetained(Feeder(stream, for: connection)).toOpaque(),
        { Unmanaged<Feeder>.fromOpaque($0!).release() })
    }
  }
}

/// Gives the library a stream's bytes, in its own terms.
private final class Feeder {
  private let stream: (any ResponseStream)?
  private let connection: HTTPConnection

  init(_ stream: (any ResponseStream)?, for connection: HTTPConnection) {
    (self.stream, self.connection) = (stream, connection)
  }

  func fill(_ buffer: UnsafeMutableRawBufferPointer) -> Int {
    guard let count = connection.working({ try? stream?.fill(buffer) }) else { return microhttpd_end_with_error }
    return count > 0 ? count : microhttpd_end_of_stream
  }
}

extension Sequence<UInt8> {
  /// Safe in a URL, a header or a JSON string, whatever the bytes are.
  var percentEncoded: String {
    reduce(into: "") { text, byte in
      switch Unicode.Scalar(byte) {
      case "a"..."z", "A"..."Z", "0"..."9", "-", ".", "_", "~": text.unicodeScalars.append(Unicode.Scalar(byte))
      default: text += "%" + [byte].hex.uppercased()
      }
    }
  }
}
