// swift-tools-version: 6.3
import PackageDescription

let pageFiles = [
  "index.html", "page.css", "icon.svg", "page.js", "browsing.js", "format.js", "link.js", "picking.js", "progress.js",
  "queue.js", "support.js", "tus.js",
]

let package = Package(
  name: "p2pcp",
  products: [
    .executable(name: "p2pcp", targets: ["p2pcp"]), .library(name: "PeerTransfer", targets: ["PeerTransfer"]),
  ],
  targets: [
    .executableTarget(
      name: "p2pcp",
      dependencies: [
        "P2PWeb", "P2PRelay", "PeerTransfer", "P2PSession", "P2PStorage", "P2PSecurity", "P2PCodec", "P2PWire",
        "P2PSystem", "CSystemd",
      ]),
    .target(name: "P2PRelay", dependencies: ["P2PSecurity", "P2PWire", "P2PSystem"]),
    .target(
      name: "P2PWeb",
      dependencies: [
        "PeerTransfer", "P2PSession", "P2PTransfers", "P2PExchange", "P2PStorage", "P2PSecurity", "P2PCodec", "P2PWire",
        "P2PSystem", "CMicrohttpd", "CZlib", "CQREncode", "CPixbuf",
      ],
      resources: pageFiles.map { .embedInCode("Page/" + $0) }),
    .target(
      name: "PeerTransfer",
      dependencies: [
        "P2PSession", "P2PTransfers", "P2PExchange", "P2PStorage", "P2PSecurity", "P2PDiscovery", "P2PCodec", "P2PWire",
        "P2PSystem",
      ]),
    .target(
      name: "P2PSession",
      dependencies: ["P2PExchange", "P2PSecurity", "P2PDiscovery", "P2PCodec", "P2PWire", "P2PSystem"]),
    .target(name: "P2PTransfers", dependencies: ["P2PExchange", "P2PStorage", "P2PCodec", "P2PWire", "P2PSystem"]),
    .target(name: "P2PExchange", dependencies: ["P2PCodec", "P2PWire", "P2PSystem"]),
    .target(name: "P2PStorage", dependencies: ["P2PCodec", "P2PWire", "P2PSystem", "CCurl"]),
    .target(name: "P2PDiscovery", dependencies: ["P2PSystem", "CAvahi"]),
    .target(name: "P2PSecurity", dependencies: ["P2PWire", "P2PSystem", "COpenSSL", "CSodium"]),
    .target(name: "P2PCodec", dependencies: ["P2PWire", "P2PSystem", "CDigest", "CXXHash", "CZstd"]),
    .target(name: "P2PWire", dependencies: ["P2PSystem"]),
    .target(name: "P2PSystem", dependencies: ["CLinux", "CCurl"]),

    // These see only what is public, as any application does.
    .executableTarget(
      name: "shared-log", dependencies: ["PeerTransfer"], path: "Sources/Examples/SharedLog", packageAccess: false),
    .executableTarget(
      name: "photo-drop", dependencies: ["PeerTransfer"], path: "Sources/Examples/PhotoDrop", packageAccess: false),

    .target(name: "CLinux"),
    .systemLibrary(name: "COpenSSL", pkgConfig: "openssl", providers: [.apt(["libssl-dev"])]),
    .systemLibrary(name: "CSodium", pkgConfig: "libsodium", providers: [.apt(["libsodium-dev"])]),
    .systemLibrary(name: "CAvahi", providers: [.apt(["libavahi-client-dev"])]),
    .systemLibrary(name: "CDigest", providers: [.apt(["libssl-dev"])]),
    .systemLibrary(name: "CXXHash", providers: [.apt(["libxxhash-dev"])]),
    .systemLibrary(name: "CZstd", providers: [.apt(["libzstd-dev"])]),
    .systemLibrary(name: "CCurl", providers: [.apt(["libcurl4-openssl-dev"])]),
    .systemLibrary(name: "CMicrohttpd", providers: [.apt(["libmicrohttpd-dev"])]),
    .systemLibrary(name: "CZlib"),
    .systemLibrary(name: "CPixbuf"),
    .systemLibrary(name: "CSystemd"),
    .systemLibrary(name: "CQREncode", providers: [.apt(["libqrencode-dev"])]),

    .systemLibrary(name: "CSpawn", path: "Tests/CSpawn"),
    .executableTarget(name: "lab-peer", dependencies: ["PeerTransfer"], path: "Tests/LabPeer", packageAccess: false),
    // A test target, so that a plain build leaves it out: the static runtime has no Testing module.
    .testTarget(name: "TestSupport", dependencies: ["P2PSystem", "CSpawn"], exclude: ["web_server.py"]),
    .testTarget(
      name: "CommandTests",
      dependencies: [
        "TestSupport", "PeerTransfer", "P2PSession", "P2PStorage", "P2PSecurity", "P2PCodec", "P2PWire", "P2PSystem",
      ]),
    .testTarget(
      name: "UnitTests",
      dependencies: [
        "TestSupport", "p2pcp", "P2PWeb", "PeerTransfer", "P2PSession", "P2PTransfers", "P2PExchange", "P2PStorage",
        "P2PRelay", "P2PSecurity", "P2PDiscovery", "P2PCodec", "P2PWire", "P2PSystem", "COpenSSL",
      ]),
  ]
)

for target in package.targets where [.regular, .executable].contains(target.type) && !target.name.hasPrefix("C") {
  target.swiftSettings = [
    .enableUpcomingFeature("ExistentialAny"), .enableUpcomingFeature("MemberImportVisibility"),
  ]
}
