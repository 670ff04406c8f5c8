/// First in, first out, in constant time on average.
package struct Queue<Element> {
  /// The front of the queue, with the first element last.
  private var leaving: [Element] = []
  private var arriving: [Element] = []

  package init() {}

  package var count: Int { leaving.count + arriving.count }
  package var isEmpty: Bool { leaving.isEmpty && arriving.isEmpty }
  package var first: Element? { leaving.last ?? arriving.first }

  package mutating func append(_ element: Element) { arriving.append(element) }
  package mutating func append(contentsOf elements: [Element]) { arriving += elements }
  package mutating func prepend(_ element: Element) { leaving.append(element) }

  package mutating func popFirst() -> Element? {
    if leaving.isEmpty {
      swap(&leaving, &arriving)
      leaving.reverse()
    }
    return leaving.popLast()
  }

  package mutating func popFirst(_ most: Int) -> [Element] { (0..<min(most, count)).compactMap { _ in popFirst() } }
}

extension Queue: Sendable where Element: Sendable {}
