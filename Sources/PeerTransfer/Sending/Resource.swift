import FoundationEssentials
import P2PStorage
import P2PSystem

/// Something to send.
public struct Resource: Sendable {
  enum Origin {
    case file(BytePath)
    case list(PathList)
    case url(String)
    case descriptor(Int32)
    case command(BytePath)
  }

  let origin: Origin
  let name: BytePath?

  /// A file, folder or link; a link is followed if its path ends in a slash. The name `.` sends a folder's contents
  /// without the folder.
  ///
  /// A FIFO, a device or a path such as `/dev/stdin` is read to its end, as a stream.
  public static func file(_ path: RawPath, as name: RawPath? = nil) -> Resource {
    Resource(origin: .file(path.path), name: name?.path)
  }

  /// Paths under the working folder, each of which keeps its path. One that is missing is a failed entry.
  public static func files(_ relativePaths: [RawPath]) -> Resource { .files(listed: relativePaths.lazy.map(\.path)) }

  package static func files(listed paths: some Sequence<BytePath>) -> Resource {
    Resource(origin: .list(PathList(paths)), name: nil)
  }

  /// A `file`, `http` or `https` URL. This end fetches it; the peer never sees the URL.
  public static func url(_ url: URL, as name: RawPath? = nil) -> Resource {
    Resource(
      origin: url.isFileURL ? .file(BytePath(url.path(percentEncoded: false))) : .url(url.absoluteString),
      name: name?.path)
  }

  /// A URL as it was typed, or nil if it is malformed. `URL` would encode the `%` of an escape again wherever some other
  /// character needs encoding. `ownName` is the decoded last part of its path.
  package static func url(typed text: String, as name: BytePath?) -> (resource: Resource, ownName: BytePath?)? {
    HTTPSource.isMalformed(text) ? nil : (Resource(origin: .url(text), name: name), HTTPSource.name(of: text))
  }

  /// All that can be read from a descriptor, such as a pipe. It stays open.
  public static func descriptor(_ descriptor: Int32, as name: RawPath) -> Resource {
    Resource(origin: .descriptor(descriptor), name: name.path)
  }

  /// The output of a shell command, which gets its name only if the command succeeds.
  package static func command(_ line: BytePath, as name: BytePath) -> Resource {
    Resource(origin: .command(line), name: name)
  }

  package func renamed(_ name: BytePath) -> Resource { Resource(origin: origin, name: name) }

  /// Throws what `PeerSession.send` would throw before it sends anything: for a missing source, or a bad name.
  ///
  /// Returns the paths that can be read only once.
  @discardableResult
  package static func check(_ resources: [Resource], options: SendOptions = SendOptions()) throws -> [BytePath] {
    try exposed { try SendPlan(resources, options: options).pipes }
  }
}
