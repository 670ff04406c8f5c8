import P2PSystem

/// The part of a tree that a walk looks at. Its paths are those at the receiver, below the plan's prefix.
package struct Scope: Equatable, Sendable {
  /// All that lies in it and under it.
  package private(set) var isWhole = false
  /// A mirror is told all the folder's names, so that it can delete the others.
  package private(set) var isListed = false
  package private(set) var inner: [Name: Scope] = [:]

  static let whole = Scope(isWhole: true)

  package mutating func add(_ path: ArraySlice<Name>, isWhole: Bool, listingItsFolder: Bool) {
    guard !self.isWhole else { return }
    guard let name = path.first else {
      if isWhole { self = .whole }
      return
    }
    if path.count == 1, listingItsFolder { isListed = true }
    inner[name, default: Scope()].add(path.dropFirst(), isWhole: isWhole, listingItsFolder: listingItsFolder)
  }

  /// Nil for what is not looked at.
  package subscript(name: Name) -> Scope? { isWhole ? self : inner[name] }

  package subscript(path: [Name]) -> Scope? { path.reduce(self) { $0?[$1] } }

  /// The paths at which it ends.
  var tips: [[Name]] { inner.isEmpty ? [[]] : inner.flatMap { name, scope in scope.tips.map { [name] + $0 } } }
}
