import P2PCodec
import P2PSecurity
import P2PStorage
import P2PSystem
import P2PWire

/// What takes outside input. `Tools/fuzz/run` compiles this file too, so it must not import Testing.
enum FuzzTarget: String, CaseIterable {
  case frames, exchange, manifest, peers, relay

  /// Whether the target kept its promises; refusing the input does. `file` is overwritten.
  func withstands(_ input: [UInt8], using file: any Handle) throws -> Bool {
    switch self {
    case .frames:
      return read(Handshake.self, input) && read(ControlFrame.self, input) && read(DataFrame.self, input)
        && read(NeighbourFrame.self, input)
        && read(Transient.self, input)
    case .exchange:
      return try FuzzedExchange().withstands(ControlFrame.all(in: input))
    case .manifest:
      return try readManifest(input, through: file) && readManifest(withChecksMended(input), through: file)
    case .peers:
      guard let list = try? PeerList(parsing: input) else { return true }
      return (try? PeerList(parsing: list.text)) == list
    case .relay:
      var relay = FuzzedRelay()
      return read(RelayFrame.self, input) && relay.withstands(input)
    }
  }

  /// Takes the input both as a stream and, whatever its length field says, as one frame.
  private func read<Kind: Frame>(_: Kind.Type, _ input: [UInt8]) -> Bool {
    func decode(_ frame: [UInt8]) -> Kind? {
      frame.dropFirst(Framing.prefixSize).withUnsafeBytes { try? Kind(body: $0) }
    }
    var (reader, rest) = (FrameReader(limit: Limits.frame), input[...])
    var frames = decode(input).map { [$0] } ?? []
    while let frame = try? reader.next(Kind.self, reading: { rest.move(into: $0) }) { frames.append(frame) }
    return frames.allSatisfy { decode($0.encoded) != nil }
  }

  private func readManifest(_ input: [UInt8], through file: any Handle) throws -> Bool {
    try file.write(input, at: 0)
    try file.resize(to: UInt64(input.count))
    guard let manifest = try? Manifest(readingFrom: file) else { return true }
    var kept = RangeSet()
    try manifest.forEachRecord(in: file, length: UInt64(input.count)) { kept.insert($0.range) }
    return kept.ranges.allSatisfy { $0.upperBound <= manifest.size }
  }

  /// No mutation guesses a check, so without this none would reach the fields behind one.
  private func withChecksMended(_ input: [UInt8]) -> [UInt8] {
    guard input.count >= 52 else { return input }
    var (bytes, start) = (input, 0)
    func mendLine(_ length: Int, salt: ArraySlice<UInt8> = []) -> Bool {
      let end = start + length
      guard end + 8 <= bytes.count else { return false }
      bytes[end..<end + 8] = Checksum(of: Array(salt + bytes[start..<end])).bytes.suffix(8)
      start = end + 8
      return true
    }
    let pathLength = input[48..<52].reduce(0) { $0 << 8 | Int($1) }
    if mendLine(16), mendLine(28 + pathLength) { while mendLine(28, salt: input[32..<48]) {} }
    return bytes
  }
}

extension ArraySlice<UInt8> {
  /// Reads from the front, as from a socket. Returns the count.
  mutating func move(into room: UnsafeMutableRawBufferPointer, atMost limit: Int = .max) -> Int {
    let piece = prefix(Swift.min(room.count, limit))
    room.copyBytes(from: piece)
    removeFirst(piece.count)
    return piece.count
  }
}
