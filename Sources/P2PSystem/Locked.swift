import Glibc

/// State behind a lock. A reference that is taken out of `withLock` is no longer guarded.
///
/// `Synchronization.Mutex` is slow under contention in Swift 6.3, and ThreadSanitizer may not see it as a lock.
@usableFromInline package final class Locked<State>: @unchecked Sendable {
  @usableFromInline let mutex = UnsafeMutablePointer<pthread_mutex_t>.allocate(capacity: 1)
  @usableFromInline @exclusivity(unchecked) var state: State

  package init(_ initial: State) {
    pthread_mutex_init(mutex, nil)
    state = initial
  }

  deinit { mutex.deallocate() }

  @discardableResult
  @inlinable package func withLock<Result>(_ body: (inout State) throws -> Result) rethrows -> Result {
    pthread_mutex_lock(mutex)
    defer { pthread_mutex_unlock(mutex) }
    return try body(&state)
  }

  package func withLockIfAvailable(_ body: (inout State) -> Void) {
    guard pthread_mutex_trylock(mutex) == 0 else { return }
    defer { pthread_mutex_unlock(mutex) }
    body(&state)
  }

  @inlinable package func withLock<Value>(_ field: KeyPath<State, Value>) -> Value { withLock { $0[keyPath: field] } }

  @inlinable package var value: State {
    get { withLock { $0 } }
    set { withLock { $0 = newValue } }
  }
}

extension Locked<Bool> {
  /// A lock without a state of its own. An empty one would lie at the address of the object's header, and
  /// ThreadSanitizer would report each contention as a race.
  package static func turn() -> Locked { Locked(false) }
}
