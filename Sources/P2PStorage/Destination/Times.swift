import P2PSystem

/// Sets modification times on one volume. Where the volume refuses, the data matters more, and the refusal is noted.
struct Times: Sendable {
  let traits: VolumeTraits
  /// Shared by all the volumes of a transfer.
  let wereRefused: Locked<Bool>

  func set(_ body: () throws -> Void) throws {
    do { try body() } catch let error as SystemError where traits.lacksFeature(error) { wereRefused.value = true }
  }
}
