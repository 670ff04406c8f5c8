import P2PSystem

/// Which version of a file each client has been given. `curl -C -` asks for the rest without saying of which.
final class ServedVersions: Sendable {
  private struct Key: Hashable {
    let client: String
    let path: BytePath
  }

  private let tags = Locked<[Key: String]>([:])

  func hasOtherVersion(_ client: String, of path: BytePath, than tag: String) -> Bool {
    tags.withLock { $0[Key(client: client, path: path)] ?? tag != tag }
  }

  func note(_ client: String, gets path: BytePath, as tag: String) {
    tags.withLock { tags in
      if tags.count >= WebLimits.rememberedDownloads { tags.remove(at: tags.startIndex) }
      tags[Key(client: client, path: path)] = tag
    }
  }
}
