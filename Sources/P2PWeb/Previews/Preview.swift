import P2PSystem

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
  func response(for size: UInt64, reading fill: (UnsafeMutableRawBufferPointer) throws -> Int) throws -> Response? {
    guard size > largestAsItIs else { return nil }
    if let bytes = try Self.takingTurns({ try scale(fill) }) {
      let type = bytes.first == 0xFF ? "image/jpeg" : "image/png"
      return Response(.ok, ["Content-Type": type, "Content-Disposition": "attachment"], body: .bytes(bytes))
    }
    guard size <= largestAsItIs * 8 else { throw Refusal(.unsupportedType, "This picture has no preview.") }
    return nil
  }

  private func scale(_ fill: (UnsafeMutableRawBufferPointer) throws -> Int) throws -> [UInt8]? {
    let child = try ConnectedProcess(["/proc/self/exe", BytePath(PictureScaler.command), BytePath("\(pixels)")])
    defer { child.process.terminate() }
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
