import P2PSystem
import P2PWire

/// What the options of scp and rsync say that has no spelling of p2pcp's own.
struct BorrowedOptions {
  var sshOptions: [BytePath] = []
  /// The line holds an option that only rsync has, and so means what it would there.
  var isRsync = false
  /// Those of an archive that were asked for one by one.
  var archiveParts: NotKept = []
}

extension Arguments {
  var archives: Bool { has(.archive) || !borrowed.archiveParts.isEmpty }

  /// As `Safeguards.leftAlone`.
  var leftAlone: NotKept {
    guard archives, !has(.archive) else { return [] }
    let all: NotKept = [.owners, .groups, .specialFiles, .accessLists, .attributes, .hardLinks, .widerModes]
    return all.subtracting(borrowed.archiveParts).subtracting(has(.perms) ? .widerModes : [])
  }
}
