import CLinux

/// Waits for many descriptors at a cost that does not grow with their number. One that closes is forgotten.
package struct Poller: Sendable {
  /// A descriptor that has failed is both readable and writable.
  package struct Event {
    package let token: Int
    package let isReadable: Bool
    package let isWritable: Bool
  }

  package enum Interest {
    /// For as long as there is something to read.
    case readable
    /// Once for each time that it becomes readable or writable.
    case changes
  }

  private let descriptor: Descriptor

  package init() throws(SystemError) { descriptor = Descriptor(owning: try systemCall(linux_epoll_create)) }

  package func watch(_ watched: Descriptor, for interest: Interest, as token: Int) throws(SystemError) {
    try systemCall { linux_epoll_add(descriptor.number, watched.number, interest == .changes, Int64(token)) }
  }

  package func forget(_ watched: Descriptor) { linux_epoll_remove(descriptor.number, watched.number) }

  /// Empty at the deadline, or after a second.
  package func wait(until deadline: Instant) -> [Event] {
    let milliseconds = Int32(min(max((deadline - .now) / .milliseconds(1), 0), 1000).rounded(.up))
    return withUnsafeTemporaryAllocation(of: linux_epoll_event.self, capacity: Int(LINUX_EPOLL_BATCH)) { events in
      let count = linux_epoll_wait(descriptor.number, events.baseAddress, milliseconds)
      return events.prefix(max(Int(count), 0)).map {
        Event(token: Int($0.token), isReadable: $0.readable, isWritable: $0.writable)
      }
    }
  }
}
