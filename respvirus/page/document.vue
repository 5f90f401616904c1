<template><span hidden></span></template>

<script>
module.exports = {
  // Solara's page names no language, and forbids zooming.
  mounted() {
    document.documentElement.lang = "en";
    document.querySelector("meta[name=viewport]").content = "width=device-width, initial-scale=1";
  },
};
</script>
