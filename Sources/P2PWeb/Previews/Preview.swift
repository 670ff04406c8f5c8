import P2PSystem

final class ScaledPicture: ResponseStream {
  let type: String
  let size: UInt64
  private var unsent: ArraySlice<UInt8>

  init(_ bytes: [UInt8]) {
    (type, size, unsent) = (bytes.first == 0xFF ? "image/jpeg" : "image/png", UInt64(bytes.count), bytes[...])
  }

  func fill(_ buffer: UnsafeMutableRawBufferPointer) -> Int {
    let part = unsent.prefix(buffer.count)
    buffer.copyBytes(from: part)
    unsent = unsent.dropFirst(part.count)
    return part.count
  }
}

/// A picture at the size at which the page shows it.
struct Preview {
  private let pixels: Int
  /// A file up to this size costs less to send than to scale.
  private let largestAsItIs: UInt64

  private static let running = Locked(0)
  private static let changes = ChangeSignal()

  /// `argument` is that of `?preview`.
  init(_ argument: [UInt8]) {
    (pixels, largestAsItIs) = argument == Array("icon".utf8) ? (192, 64 << 10) : (1600, 512 << 10)
  }

  /// Nil if the file is to be sent as it is. `fill` reads it.
  func scaled(
    from size: UInt64, for connection: HTTPConnection, reading fill: (UnsafeMutableRawBufferPointer) throws -> Int
  ) throws -> ScaledPicture? {
    guard size > largestAsItIs else { return nil }
    // Whoever scrolls through a folder abandons most previews before their turn.
    if let bytes = try Self.takingTurns({ connection.socket.hasPeerLeft ? nil : try scale(fill) }) {
      return bytes.count < size ? ScaledPicture(bytes) : nil
    }
    guard size <= largestAsItIs * 8 else { throw Refusal(.unsupportedType, "This picture has no preview.") }
    return nil
  }

  private func scale(_ fill: (UnsafeMutableRawBufferPointer) throws -> Int) throws -> [UInt8]? {
    let child = try ConnectedProcess(["/proc/self/exe", BytePath(PictureScaler.command), BytePath("\(pixels)")])
    defer { child.process.terminate() }
    // A decoder may warn about each damaged row, and would stop once nobody reads that.
    try spawn("scaler") {
      let ignored = Buffer(size: 4096)
      while (try? child.errors.read(into: ignored.bytes)) ?? 0 > 0 {}
    }
    let buffer = Buffer(size: WebLimits.block)
    // The scaler writes only once it has read all, and may stop reading early.
    while case let count = try fill(buffer.bytes), count > 0,
      (try? child.input.write(buffer.prefix(count).readOnly)) != nil
    {}
    child.input.closeForWriting()
    var bytes: [UInt8] = []
    while case let count = try child.output.read(into: buffer.bytes), count > 0 { bytes += buffer.prefix(count) }
    return try child.process.status.wait() == 0 ? bytes : nil
  }

  private static func takingTurns<Result>(_ work: () throws -> Result) rethrows -> Result {
    _ = changes.wait { running.withLock { $0 < WebLimits.scalingsAtOnce ? $0.takeNext() : nil } }
    defer {
      running.withLock { $0 -= 1 }
      changes.notify()
    }
    return try work()
  }
}
