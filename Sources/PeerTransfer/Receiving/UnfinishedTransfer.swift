import P2PStorage
import P2PSystem
import P2PWire

/// What a transfer that is running, or was cut short, holds in a receiver's folder.
package struct UnfinishedTransfer: Sendable {
  /// Relative to that folder. Nil for the temporary copies of small files or a pipe, which cannot be resumed.
  package let path: RawPath?
  package let size: Int
  package let keptBytes: Int
  package let isRunning: Bool

  /// With `discarding`, returns those that were removed: never one that is running. To look `deep` takes a walk
  /// of the whole folder.
  package static func all(in folder: RawPath, deep: Bool = true, discarding: Bool = false) throws -> [Self] {
    try exposed {
      do {
        let top = try LinuxHandle.workingFolder.open(folder.path, .folder(following: true))
        return try (deep ? Leftover.all(under:discarding:) : Leftover.all(in:discarding:))(top, discarding).map {
          UnfinishedTransfer(
            path: $0.path.map(RawPath.init(path:)), size: Int(clamping: $0.size), keptBytes: Int($0.keptBytes),
            isRunning: $0.isRunning)
        }
      } catch let error as SystemError {
        throw Fault(.destination, "cannot open \"\(folder)\": \(error)", hint: Hint.checkFolder)
      }
    }
  }
}
