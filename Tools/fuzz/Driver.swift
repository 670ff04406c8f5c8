import Glibc
import P2PSystem

private let target = FuzzTarget(rawValue: String(cString: getenv("P2PCP_FUZZ_TARGET")))!
private let scratch = Result { try LinuxHandle.workingFolder.open("input", .updateOrCreate(mode: 0o600)) }

/// What libFuzzer calls with each input.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzz(_ start: UnsafePointer<UInt8>, _ count: Int) -> Int32 {
  let input = Array(UnsafeBufferPointer(start: start, count: count))
  precondition((try? target.withstands(input, using: scratch.get())) == true)
  return 0
}
