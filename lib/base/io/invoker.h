/* The user who ran this program through sudo, and who would rather own its files than see root do.
 * Until invoker_adopt has found one, the other functions do nothing. */
#pragma once

/* Returns that user's home folder, or NULL. */
const char *invoker_adopt(void);

/* For a file that we have just made. */
void invoker_give(int descriptor);

/* In between, this thread makes and opens files as that user. */
void invoker_enter(void);
void invoker_leave(void);
