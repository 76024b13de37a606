// The same as main.c, with owners and exceptions.
//
//     c++ main.cpp $(pkg-config --cflags --libs tgrt) && ./a.out drawings.tgx
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <vector>

#include <tgrt.h>

class Model
{
  public:
    explicit Model(const char *path)
    {
        tg_package *package;
        tg_status status = tg_package_open(path, &package);
        package_.reset(package);
        if (status != TG_OK)
            throw std::runtime_error(tg_package_error(package));
        functions_ = tg_package_functions(package);
        tg_instance *instance;
        status = functions_->instance_new(nullptr, &instance);
        instance_ = {instance, functions_->instance_free};
        check(status);
    }

    std::vector<float> operator()(std::vector<float> pixels, int64_t side)
    {
        int64_t shape[] = {1, side, side};
        DLTensor input{pixels.data(), {kDLCPU, 0}, 3, {kDLFloat, 32, 1}, shape, nullptr, 0}, output;
        check(functions_->instance_run(instance_.get(), &input, 1, &output, 1));
        const auto *first = static_cast<const float *>(output.data);
        return {first, first + output.shape[1]};
    }

  private:
    void check(tg_status status) const
    {
        if (status != TG_OK)
            throw std::runtime_error(functions_->instance_error(instance_.get()));
    }

    // The instance comes second, so that it is freed first.
    std::unique_ptr<tg_package, void (*)(tg_package *)> package_{nullptr, tg_package_close};
    std::unique_ptr<tg_instance, void (*)(tg_instance *)> instance_{nullptr, nullptr};
    const tg_functions *functions_ = nullptr;
};

int main(int argc, char **argv)
{
    const int side = 9;
    std::vector<float> pixels(side * side);
    for (int i = 1; i < side - 1; i++)
        pixels[i * side + side / 2] = pixels[side / 2 * side + i] = 1;
    try {
        Model model(argc > 1 ? argv[1] : "drawings.tgx");
        for (float probability : model(pixels, side))
            std::printf("%.4f\n", probability);
    } catch (const std::runtime_error &problem) {
        std::fprintf(stderr, "%s\n", problem.what());
        return 1;
    }
}
