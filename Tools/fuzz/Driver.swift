import Glibc
import P2PSystem
import P2PWire

private let target = FuzzTarget(rawValue: String(cString: getenv("P2PCP_FUZZ_TARGET")))!
private let scratch = Result { try LinuxHandle.workingFolder.open("input", .updateOrCreate(mode: 0o600)) }

/// Adds the seeds that are written in Swift to the corpus, before libFuzzer reads it.
@_cdecl("LLVMFuzzerInitialize")
public func seed(_: UnsafeRawPointer, _: UnsafeRawPointer) -> Int32 {
  guard target == .exchange else { return 0 }
  for (number, frames) in Conversations.all.enumerated() {
    let file = try? LinuxHandle.workingFolder.open(BytePath("corpus/seed-\(number)"), .updateOrCreate(mode: 0o600))
    precondition((try? file?.write(frames.flatMap(\.encoded), at: 0)) != nil)
  }
  return 0
}

/// What libFuzzer calls with each input.
@_cdecl("LLVMFuzzerTestOneInput")
public func fuzz(_ start: UnsafePointer<UInt8>, _ count: Int) -> Int32 {
  let input = Array(UnsafeBufferPointer(start: start, count: count))
  precondition((try? target.withstands(input, using: scratch.get())) == true)
  return 0
}
