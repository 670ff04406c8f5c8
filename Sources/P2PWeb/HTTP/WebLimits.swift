import P2PSystem

/// The bounds of the gateway. p2pcp(1) lists them.
enum WebLimits {
  /// Each has two descriptors, and together they get a quarter of what the process may have.
  static let connections = min(128, max(2, ProcessLimits.descriptors / 8))
  /// Open uploads and stuck disk calls together. Each has up to 20 descriptors, and together they get half.
  static let diskUsers = min(512, max(1, ProcessLimits.descriptors / 40))
  /// How often a wait looks for what gives no signal.
  static let tick = Duration.milliseconds(250)
  /// All that libmicrohttpd keeps for a connection, and so also the most that a request's headers may take.
  static let connectionMemory = 64 << 10
  /// From connecting until a request has shown the secret.
  static let admissionTime = Duration.seconds(10)
  /// How long a connection or an upload may be of no use before it has to make room for another.
  static let graceTime = Duration.seconds(3)
  /// How long a client may go on sending what has been refused, so that it gets to read the refusal.
  static let lingerTime = Duration.seconds(3)

  /// What is read or written at a time.
  static let block = 256 << 10
  /// How long after its headers a client may take to show that it does not want a download.
  static let dropTime = Duration.seconds(1)
  /// What one of the page's digests covers.
  static let provenPiece: UInt64 = 8 << 20
  static let scalingsAtOnce = 2
  /// Bytes, which hold a PNG of 100 megapixels, and seconds.
  static let (memoryForScaling, timeForScaling, lifetimeOfScaler) = (512 << 20, 10, 60)
  static let path = 4096
  static let openUploads = 128
  static let rememberedUploads = 4096
  static let rememberedDownloads = 4096
  static let rememberedSecrets = 16
  static let batches = 256
}
