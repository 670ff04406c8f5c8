import P2PSystem
import P2PWire

extension Handle {
  /// Whether this path leads to more than empty folders. What cannot be looked into may hold anything.
  func holdsFile(at path: BytePath, countingSnapshots: Bool = true, depth: Int = 0) -> Bool {
    guard let status = try? status(of: path) else { return false }
    guard status.kind == .folder, depth <= Limits.depth, let folder = try? open(path, .folder(following: false)) else {
      return true
    }
    guard countingSnapshots || !folder.holdsSnapshots else { return false }
    while let names = try? folder.nextNames(), !names.isEmpty {
      for name in names where !name.isReserved {
        if folder.holdsFile(at: name.path, countingSnapshots: countingSnapshots, depth: depth + 1) { return true }
      }
    }
    return false
  }
}
