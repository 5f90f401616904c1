<template>
  <div class="picture" role="img" :aria-label="label" @click="choose">
    <svg :viewBox="`0 0 ${width} ${height}`" v-html="back"></svg>
    <svg :viewBox="`0 0 ${width} ${height}`" v-html="front" class="front"></svg>
  </div>
</template>

<script>
module.exports = {
  methods: {
    choose({ target }) {
      if (target.dataset.place) this.place(Number(target.dataset.place));
    },
  },
};
</script>
