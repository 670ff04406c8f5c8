// Says why the page stays empty in an old browser. It is no module, and uses nothing new, so that any browser runs it.

(function () {
  var hasAll =
    window.BroadcastChannel &&
    window.HTMLDialogElement &&
    window.AbortSignal &&
    AbortSignal.prototype.throwIfAborted &&
    Array.prototype.findLastIndex;
  if (hasAll) return;
  document.getElementById("notice").textContent =
    "This browser is too old for this page, which needs at least Safari or iOS 15.4, Chrome 100 or Firefox 104.";
})();
