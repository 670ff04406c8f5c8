import P2PSystem
import P2PWire

/// A list of patterns, on bytes.
///
/// A plain line has the rules of `.gitignore`, and the last that matches decides. `- PATTERN` and `+ PATTERN` have
/// rsync's: what a `+` line matches, no later line leaves out. rsync would read some plain lines otherwise, so those are
/// kept in both readings, and an entry on which the two disagree is neither sent nor deleted.
package struct Excludes: Sendable {
  package enum Verdict: Equatable {
    case included, excluded
    /// With the words for the user.
    case ambiguous(String)
  }

  /// Lines that leave out, and the `+` lines that follow them.
  private var groups: [(excludes: PatternSet, includes: PatternSet)] = []
  private var hasTwoReadings = false
  /// An end without `Features.safeguards` would leave out less than these lines do.
  package private(set) var needsSafeguards = false
  /// As `Safeguards.isTypedForRsync`. Without it, what only `.gitignore`'s rules leave out is simply left out.
  package var isTypedForRsync = false
  /// The lines as a peer gets them, each with a NUL behind it. Nil if they are too many to send.
  package private(set) var text: [UInt8]? = []

  package init(lines: [BytePath]) { self.init(lines: lines.lazy.map(\.bytes)) }

  /// The lines of a `.gitignore` mean only what they do to git.
  package init(lines: some Sequence<ArraySlice<UInt8>>, isIgnoreFile: Bool = false) {
    var (excludes, includes) = (PatternSet.Builder(), PatternSet.Builder())
    func endGroup() {
      groups.append((PatternSet(exchange(&excludes, with: .init())), PatternSet(exchange(&includes, with: .init()))))
    }
    for line in lines where !line.contains(0) {
      var whole = isIgnoreFile ? line : line.withoutByteOrderMark
      if !isIgnoreFile { whole.takeLast([.carriageReturn]) }
      var clean =
        isIgnoreFile
        ? whole.withoutTrailing { $0 == UInt8(ascii: " ") } : whole.drop(while: \.isBlank).withoutTrailing(\.isBlank)
      guard !clean.isEmpty, clean.first != UInt8(ascii: "#") else { continue }
      text?.append(contentsOf: line + [0])
      if text?.count ?? 0 > Limits.patterns / 2 { text = nil }
      if isIgnoreFile {
        excludes.add(gitLine: clean, isTyped: false, in: .both)
      } else if clean.take("+ ".utf8) {
        includes.add(rsyncPattern: clean.drop(while: \.isBlank), in: .both)
        needsSafeguards = true
      } else {
        if !includes.allTraits.isEmpty { endGroup() }
        add(clean, typedAs: whole, to: &excludes)
      }
    }
    if !excludes.allTraits.isEmpty { endGroup() }
  }

  private mutating func add(
    _ line: ArraySlice<UInt8>, typedAs whole: ArraySlice<UInt8>, to set: inout PatternSet.Builder
  ) {
    var core = line
    if core.take("- ".utf8) {
      set.add(rsyncPattern: core.drop(while: \.isBlank), in: .both)
      if whole != line { set.add(rsyncPattern: whole.drop(while: \.isBlank).dropFirst(2), in: .both) }
      needsSafeguards = true
      return
    }
    // No line of rsync's starts in one of these ways and means what it says, so they are p2pcp's own spellings.
    let isOwn = line.first == UInt8(ascii: "!") || line.starts(with: "./".utf8)
    core.takeLast("/".utf8)
    let isForPaths = !isOwn && (core.contains(.slash) || core.hasDoubleStar)
    set.add(gitLine: line, isTyped: true, in: isForPaths ? .own : .both)
    if isForPaths { set.add(rsyncPattern: line, in: .rsync) }
    // rsync takes blanks, a backslash and an exclamation mark as parts of a name.
    let hasLiteralReading = whole != line || line.contains(UInt8(ascii: "\\")) || line.first == UInt8(ascii: "!")
    if hasLiteralReading { set.add(rsyncPattern: whole, in: .rsync) }
    hasTwoReadings = hasTwoReadings || isForPaths || hasLiteralReading
    if !core.take("/".utf8) { core.take("**/".utf8) }
    if isForPaths && (core.contains(.slash) || core.hasDoubleStar) || whole.first != line.first
      || whole.last == UInt8(ascii: "\t")
    {
      needsSafeguards = true
    }
  }

  package var isEmpty: Bool { groups.isEmpty }

  /// `path` is relative, and none of the folders above it is excluded: the walk would not have come here.
  package func excludes(_ path: BytePath, isFolder: Bool) -> Bool {
    verdict(on: PatternPath(path), isFolder: isFolder) ?? .included != .included
  }

  /// Nil if no pattern matches.
  func verdict(on path: PatternPath, isFolder: Bool) -> Verdict? {
    let own = decisiveMatch(on: path, isFolder: isFolder, in: .own)
    let verdict: Verdict? = own.map { $0.leavesOut ? .excluded : .included }
    guard hasTwoReadings, verdict != .excluded || isTypedForRsync else { return verdict }
    let rsync = decisiveMatch(on: path, isFolder: isFolder, in: .rsync)
    if let rsync, rsync.leavesOut, verdict != .excluded { return .ambiguous(rsync.disagreement(on: path)) }
    if let own, own.leavesOut, rsync?.leavesOut != true { return .ambiguous(own.disagreement(on: path)) }
    return verdict
  }

  private func decisiveMatch(on path: PatternPath, isFolder: Bool, in reading: PatternSet.Traits) -> PatternSet.Match? {
    var match: PatternSet.Match?
    for (excludes, includes) in groups {
      match = excludes.lastMatch(on: path, isFolder: isFolder, in: reading) ?? match
      if match?.leavesOut != true, includes.lastMatch(on: path, isFolder: isFolder, in: reading) != nil { return nil }
    }
    return match
  }
}

extension PatternSet.Match {
  fileprivate var leavesOut: Bool { !traits.contains(.exception) }

  /// For a match that the other reading lacks. It gives a spelling for each meaning on which both readings agree.
  fileprivate func disagreement(on path: PatternPath) -> String {
    let text = printable(pattern.prefix(300)) + (traits.contains(.needsFolder) ? "/" : "")
    let isRooted = traits.contains(.atRoot) || traits.contains(.atTop) && !pattern.contains(.slash)
    let typed = (isRooted ? "/" : "") + text
    var (match, other) = ("- " + typed, "./" + text)
    if traits.contains(.atTop) {
      swap(&match, &other)
    } else if !pattern.hasDoubleStar, let slash = text.firstIndex(of: "/"), pattern.contains(.slash) {
      match = start < path.top ? "." + text[slash...] : "**/" + text
    }
    let (does, doesNot) = traits.contains(.atTop) ? ("p2pcp", "rsync") : ("rsync", "p2pcp")
    return "the pattern '\(typed)' matches it for \(does) and not for \(doesNot), so it is neither sent nor deleted. "
      + "To exclude it, write '\(match)'. If the pattern is meant for other files, write '\(other)'"
  }
}
