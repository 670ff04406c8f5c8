import TestSupport
import Testing

extension Faults {
  @Suite struct LinkedPartials {
    @Test(arguments: ["true", "touch film"])
    func aPartialFileWithAnotherNameIsNeverChanged(change: String) async throws {
      let site = try Site()
      try site.files.write("film", noise(3.mebibytes))
      try await site.leaveUnfinished("film", keeping: 1.mebibytes)
      try await site.shell("ln \(site.staged("part")) twin; cp twin before; \(change)")
      try await site.transfer(["film"]).expect(0)
      try await site.shell("cmp film inbox/film; cmp twin before")
    }
  }
}
