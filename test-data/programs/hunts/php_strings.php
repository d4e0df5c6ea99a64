<?php
// A leak of a string of 3,000 B every 4 ms, held by $kept. The strings lie in PHP's own pools,
// unless it runs with USE_ZEND_ALLOC=0.
for ($kept = []; ; usleep(4000))
    $kept[] = str_repeat("x", 3000);
