import Glibc

/// Page-aligned memory that costs nothing until it is touched, and goes back to the system when dropped.
package final class Buffer: @unchecked Sendable {
  package let bytes: UnsafeMutableRawBufferPointer

  package init(size: Int) {
    let start = mmap(nil, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    precondition(start != MAP_FAILED, "out of memory")
    bytes = UnsafeMutableRawBufferPointer(start: start, count: size)
  }

  deinit { munmap(bytes.baseAddress, bytes.count) }

  package func prefix(_ count: Int) -> UnsafeMutableRawBufferPointer { bytes.part(from: 0, count: count) }
}

extension UnsafeMutableRawBufferPointer {
  package func part(from start: Int, count: Int? = nil) -> Self {
    precondition(start >= 0 && start + (count ?? 0) <= self.count)
    return Self(rebasing: self[start..<(count.map { start + $0 } ?? self.count)])
  }

  package var readOnly: UnsafeRawBufferPointer { UnsafeRawBufferPointer(self) }
}

extension UnsafeRawBufferPointer {
  package func part(from start: Int, count: Int? = nil) -> Self {
    UnsafeMutableRawBufferPointer(mutating: self).part(from: start, count: count).readOnly
  }

  package func equals(_ other: Self) -> Bool {
    guard let own = baseAddress, let others = other.baseAddress else { return count == other.count }
    return count == other.count && memcmp(own, others, count) == 0
  }

  package var isAllZero: Bool {
    guard let start = baseAddress, count > 0 else { return true }
    return self[0] == 0 && memcmp(start, start + 1, count - 1) == 0
  }
}
