internal import CPixbuf
import P2PSystem

/// Scales one picture, from standard input to standard output.
///
/// It runs as a process of its own, so that a picture which crashes its decoder or needs gigabytes harms no transfer.
package enum PictureScaler {
  /// The hidden command that runs it, with the number of pixels as its operand.
  package static let command = "scale-picture"

  /// Writes a JPEG that fits a square, or a PNG if the picture is transparent. False if it cannot be read.
  package static func run(toFit pixels: Int32) throws -> Bool {
    ProcessLimits.lower(
      data: WebLimits.memoryForScaling, processorTime: WebLimits.timeForScaling, lifetime: WebLimits.lifetimeOfScaler)
    var pixbuf = pixbuf_calls()
    guard pixbuf_load(&pixbuf), let input = pixbuf.input_stream_new(Descriptor.standardInput.number, 0),
      let scaled = pixbuf.new_from_stream_at_scale(input, pixels, pixels, 1, nil, nil),
      let upright = pixbuf.apply_embedded_orientation(scaled)
    else { return false }
    var (bytes, count): (UnsafeMutableRawPointer?, Int) = (nil, 0)
    let type = pixbuf.get_has_alpha(upright) == 0 ? "jpeg" : "png"
    guard pixbuf.save_to_bufferv(upright, &bytes, &count, type, nil, nil, nil) != 0 else { return false }
    try Descriptor.standardOutput.write(UnsafeRawBufferPointer(start: bytes, count: count))
    return true
  }
}
