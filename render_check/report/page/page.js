function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) {
    target.open = true;
    target.querySelector("summary").focus();
  }
}
addEventListener("hashchange", reveal);
addEventListener("click", (event) => {
  if (event.target.closest("a")?.hash === location.hash) reveal();
});
addEventListener("input", (event) => {
  event.target.closest("figure").style.setProperty("--split", `${event.target.value}%`);
});
reveal();
