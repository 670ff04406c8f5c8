internal import CMicrohttpd
import P2PSystem
import P2PWire

/// What a client asks for. It is valid only on its connection's thread, until `end`.
final class Request {
  let handle: OpaquePointer
  let method: String
  /// Without the query, and still percent-encoded.
  let target: BytePath
  let connection: HTTPConnection
  /// Added to whichever response the request gets.
  var responseHeaders: [String: String] = [:]
  private var endActions: [(Bool) -> Void] = []

  init(_ handle: OpaquePointer, method: String, target: BytePath, on connection: HTTPConnection) {
    (self.handle, self.method, self.target, self.connection) = (handle, method, target, connection)
  }

  subscript(header: String) -> String? {
    value(header, microhttpd_header).map { String(decoding: $0, as: UTF8.self).trimmed }
  }

  /// The items of a header that holds a list, from all of its lines.
  func list(_ header: String) -> [String]? {
    guard self[header] != nil else { return nil }
    final class Lines { var all: [(name: String, value: String)] = [] }
    let lines = Lines()
    _ = libmicrohttpd.get_connection_values(
      handle, microhttpd_header,
      { context, _, name, value in
        let line = (String(cString: name!), value.map { String(cString: $0) } ?? "")
        Unmanaged<Lines>.fromOpaque(context!).takeUnretainedValue().all.append(line)
        return microhttpd_yes
      }, Unmanaged.passUnretained(lines).toOpaque())
    let values = lines.all.filter { $0.name.lowercased() == header.lowercased() }.map(\.value)
    return values.flatMap { $0.split(separator: ",") }.map(\.trimmed).filter { !$0.isEmpty }
  }

  /// Still percent-encoded. One without a value, as in `?zip`, is empty.
  func argument(_ name: String) -> [UInt8]? { value(name, microhttpd_argument) }

  var hasBody: Bool { self["Transfer-Encoding"] != nil || self["Content-Length"].map { UInt64($0) != 0 } == true }

  /// Nil for a body that comes in chunks, and so has no length until it ends.
  func bodySize() throws -> UInt64? {
    guard let codings = list("Transfer-Encoding") else { return try number("Content-Length") ?? 0 }
    guard codings.map({ $0.lowercased() }) == ["chunked"] else {
      throw Refusal(.badRequest, "The only transfer coding is chunked.")
    }
    return nil
  }

  /// Throws for a body that is packed, since it would be stored so.
  func requirePlainBody() throws {
    guard list("Content-Encoding")?.contains(where: { $0.lowercased() != "identity" }) == true else { return }
    responseHeaders["Accept-Encoding"] = "identity"
    throw Refusal(.unsupportedType, "Send the file as it is, without a Content-Encoding.")
  }

  /// The value of a header that holds a size or an offset.
  func number(_ header: String) throws -> UInt64? {
    guard let text = self[header] else { return nil }
    guard let digits = UInt128(digits: text) else { throw Refusal(.badRequest, "\(header) must be a number.") }
    guard digits <= Limits.number else { throw Refusal(.tooLarge, "\(header) is too large.") }
    return UInt64(digits)
  }

  /// Throws unless the request has one of these methods.
  func require(_ methods: String...) throws {
    guard !methods.contains(method) else { return }
    responseHeaders["Allow"] = methods.joined(separator: ", ")
    throw Refusal(.methodNotAllowed, "This address takes only \(methods.joined(separator: ", ")).")
  }

  /// `action` hears whether the whole response has been sent. The latest runs first.
  func atEnd(_ action: @escaping (_ wasAnswered: Bool) -> Void) { endActions.append(action) }

  func end(wasAnswered: Bool) { while let action = endActions.popLast() { action(wasAnswered) } }

  private func value(_ name: String, _ kind: MHD_ValueKind) -> [UInt8]? {
    var (start, count): (UnsafePointer<CChar>?, Int) = (nil, 0)
    let found = libmicrohttpd.lookup_connection_value_n(handle, kind, name, name.utf8.count, &start, &count)
    return found == microhttpd_yes ? Array(UnsafeRawBufferPointer(start: start, count: count)) : nil
  }
}

extension FixedWidthInteger {
  /// Takes no sign, unlike `init(_:)`.
  init?(digits: some StringProtocol) {
    guard digits.first?.isNumber == true else { return nil }
    self.init(digits)
  }
}
