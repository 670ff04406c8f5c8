import Glibc
import P2PSystem
import P2PWire
import Testing

@testable import P2PExchange

/// Each call that the receiver makes on its disk fails in turn, on each kind of volume.
@Suite(.serialized) struct LostWriteTests {
  enum Volume: CaseIterable {
    /// ext4, XFS, btrfs, f2fs and tmpfs.
    case reliable
    /// overlayfs, and the local file systems before Linux 5.8.
    case silentVolumeFlush
    /// FUSE, NFS, SMB and all that is unknown.
    case foreign

    var traits: VolumeTraits {
      VolumeTraits(
        isNative: self != .foreign, hasReliableVolumeFlush: self == .reliable, mayFoldNames: self == .foreign)
    }
  }

  enum Load: CaseIterable {
    case fewFiles, manyFiles, noSpareDescriptors

    var sizes: [Int] { self == .manyFiles ? Array(100..<120) : [0, 100, Int(Limits.largeFile) + 1] }
  }

  private struct Failure {
    /// Nil for a write that succeeds, and whose write-back then fails.
    var call: Program.Call?
    var code = EIO
    /// Whether the call is about a file's data. The transfer may get over the failure of any other.
    var losesData = false
  }

  private static let failures =
    [
      Failure(call: nil, losesData: true),
      Failure(call: .write, code: ENOSPC, losesData: true),
      Failure(call: .flush, losesData: true),
      Failure(call: .flush, code: EINVAL, losesData: true),
      Failure(call: .close, code: EDQUOT, losesData: true),
      Failure(call: .close, code: EPERM, losesData: true),
      Failure(call: .open, code: EMFILE),
    ] + [Program.Call.flush, .look, .lock, .make, .setAttributes, .rename, .remove].map { Failure(call: $0) }

  @Test(arguments: Volume.allCases, Load.allCases)
  func noFailedCallLeavesAWrongNameOrAFalseSuccess(volume: Volume, load: Load) async throws {
    let problems = try await offload("failures") {
      var problems: [String] = []
      for failure in Self.failures where failure.losesData || load == .fewFiles {
        var turn = 0
        do {
          while try Self.play(failure, atTurn: turn, volume, load) { turn += 1 }
          if turn == 0, failure.call != .flush { problems.append("\(failure) never strikes") }
        } catch {
          problems.append("\(failure) at turn \(turn): \(error)")
        }
      }
      return problems
    }
    #expect(problems == [])
  }

  /// Returns false if the transfer makes too few such calls for this turn to come.
  private static func play(_ failure: Failure, atTurn turn: Int, _ volume: Volume, _ load: Load) throws -> Bool {
    let scheduler = Scheduler(seed: 1)
    defer { scheduler.dismissAll() }
    let world = World(scheduler.dice, sizes: load.sizes)
    world.destination.traits = volume.traits
    let audit = Audit(world, scheduler)
    let run = try FileRun(FileRun.Script(weather: .init(accidents: 0)), world, audit, scheduler)
    var (calls, victim): (Int, Inode?) = (0, nil)
    func strikes(_ call: Program.Call?, _ inode: Inode) -> Bool {
      let holdsData = inode.kind == .file && !inode.bytes.begins(with: Array("p2pcp-manifest".utf8))
      guard call == failure.call, holdsData || !failure.losesData else { return false }
      calls += 1
      if calls == turn + 1 { victim = inode }
      return calls == turn + 1
    }
    run.receiverProgram.hasDescriptorsToSpare = load != .noSpareDescriptors
    run.receiverProgram.onCall = { strikes($0, $1) ? failure.code : nil }
    run.receiverProgram.failsWriteBack = { strikes(nil, $0) }
    try scheduler.run { run.isOver }
    run.exit()

    let isSuccess = (try? run.sending?.outcome.result?.get())?.isComplete == true
    if let victim, failure.losesData {
      scheduler.expect(!isSuccess, "the failure is lost")
      let isPublished = world.destination[World.top]?.names.values.contains { $0 === victim } == true
      scheduler.expect(!isPublished, "the file has its final name")
    }
    scheduler.expect(isSuccess || victim != nil, "the transfer fails without a cause")
    audit.checkNothingIsWrongOrLost()
    world.destination.losePower(scheduler.dice)
    audit.checkNothingIsWrongOrLost()
    if isSuccess { audit.checkTreeIsExact() }
    try scheduler.verdict()
    return victim != nil
  }
}
