// Loses list nodes, which GLib before 2.76 takes from a pool of its own.
void *g_list_append(void *list, void *data);

int main(void) {
    for (int i = 0; i < 20; i++)
        g_list_append(0, 0);
    return 0;
}
