/// A session's move to a better control connection. It never crosses the session's close, whose goodbye it would lose.
struct ControlMove {
  private(set) var isUnderWay = false
  private var next: Connection?
  private var isBarred = false

  /// Returns false if it is too late.
  mutating func begin(to connection: Connection) -> Bool {
    if !isBarred { (isUnderWay, next) = (true, connection) }
    return !isBarred
  }

  mutating func takeConnection() -> Connection? { next.take() }
  /// One that has begun during another reconnect is still to come.
  mutating func noteReconnected() { isUnderWay = next != nil }
  mutating func abandon() { (isUnderWay, next, isBarred) = (false, nil, true) }
  mutating func bar() { isBarred = true }
}
